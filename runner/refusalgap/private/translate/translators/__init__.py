"""What turns a text into another language."""
