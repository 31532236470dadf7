"""The Flask app: Label Studio's ML backend protocol, and the console."""
