"""Results for people to read: tables, the HTML page and previews."""
