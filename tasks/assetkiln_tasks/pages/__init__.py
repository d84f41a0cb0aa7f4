"""What each kind shows in the report. No step lists this as its code, so it recooks nothing."""
