"""Made-up images: random fields, clean scenes, and noise of every law."""
