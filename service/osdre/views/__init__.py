"""What the dashboard and the HTML report draw, and in `static/` the components that draw it."""
