"""Early warning: from readings to warnings."""
