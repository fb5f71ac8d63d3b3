"""The chat page in Chromium. A package, so that its files share a browser that ends with them."""
