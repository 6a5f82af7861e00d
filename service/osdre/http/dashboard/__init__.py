"""The page at `/`: static files, and the few answers that the public routes do not give it."""

from osdre.http.dashboard.routes import router

__all__ = ["router"]
