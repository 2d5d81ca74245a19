"""What radar products say of their bands in names, tags and tables, whatever their format."""
