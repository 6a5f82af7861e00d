"""Processes that score, behind the port of the main process.

The main process is the whole service, and accepts every connection. When a plain request for scores
comes on one, it lends that connection to a worker. The worker answers until there comes a request
that it cannot answer with scores, and gives the connection back with what it has read of that. So
all other routes, every refusal and every time limit are those of one process.
"""
