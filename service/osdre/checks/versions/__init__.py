"""What a monitor knows of the versions of its watched model, and how it judges each."""
