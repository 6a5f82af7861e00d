"""The service: routes, metrics and the models behind them."""
