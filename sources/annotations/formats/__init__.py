"""One file for each format. A new one needs only a subclass of `Reader` here."""
