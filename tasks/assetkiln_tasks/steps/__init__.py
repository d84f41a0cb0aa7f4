"""One step per asset kind. Every build imports these, so heavy imports wait inside `cook`."""
