"""The offline report: its data files, images, templates and JavaScript modules."""
