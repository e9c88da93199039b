"""En face angiography images, grouped by acquisition."""
