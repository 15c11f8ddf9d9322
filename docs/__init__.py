"""The manual's pages, and the code that makes a site of them."""
