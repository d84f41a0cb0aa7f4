"""3MF: a ZIP archive of XML models, which CAD programs and slicers write."""
