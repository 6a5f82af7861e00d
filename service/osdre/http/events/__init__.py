"""The CloudEvents of KServe's and Seldon Core's loggers, as rows of a monitor."""
