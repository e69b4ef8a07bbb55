"""One module per task, each giving that task's part of the report."""
