"""The life of incidents and alarms: they open, are told to someone, and end."""
