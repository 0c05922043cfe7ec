"""One engine per method of explanation."""
