"""The page at `/`: static files, and the answers that the public routes do not give it."""
