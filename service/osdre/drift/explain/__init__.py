"""What has changed, in words for a person."""
