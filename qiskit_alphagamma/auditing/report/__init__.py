"""An audit as tables, plots and a page."""
