"""The compiled half of the native backend. It follows plans, and knows nothing of circuits."""
