"""What the end-to-end tests share: running the built programs, and models to run them on."""
