"""OCT angiography: artifact grades, vessels and the foveal avascular zone."""
