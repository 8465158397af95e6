"""The labelling page as a widget, for Jupyter and wherever else anywidget runs."""
