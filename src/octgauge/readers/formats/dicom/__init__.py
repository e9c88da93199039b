"""DICOM B-scans and en face angiograms."""
