"""The Open Inference Protocol (KServe v2) over HTTP, with the binary tensor extension."""
