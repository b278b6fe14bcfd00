"""`/data/<atlas>/`: the thin handler that serves atlas folders ahead of Flask."""
