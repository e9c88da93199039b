"""The synthetic eye behind the structural phantoms: anatomy, diseases and B-scan rendering."""
