"""Long signals: windows, scans of them, the events that they hold, and live streams."""
