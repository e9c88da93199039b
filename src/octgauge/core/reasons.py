"""The reason codes that accompany a verdict, each with a label and advice for the operator."""

from enum import StrEnum


class Reason(StrEnum):
    """A short code for the tables, with a label and advice for the report."""

    label: str
    advice: str

    def __new__(cls, code: str, label: str = "", advice: str = "") -> "Reason":
        member = str.__new__(cls, code)
        member._value_, member.label, member.advice = code, label, advice
        return member

    # Structural OCT
    WEAK_SIGNAL = "weak_signal", "Weak signal", "Ask for a blink or use tear drops, refocus, and retake."
    BLUR = "blur", "Blur", "Correct the focus and retake; export at full resolution."
    SHADOW = "shadow", "Shadow", "Recentre on the pupil, or let the eye move to shift a floater, and retake."
    CUT_OFF = "cut_off", "Cut off", "Keep the whole retina inside the frame and retake."
    FOLDED_OVER = "folded_over", "Folded over", "Move the camera back until the retina clears the top edge."
    TILTED = "tilted", "Tilted", "Shift the beam across the pupil until the retina lies level, and retake."
    BLINK_OR_MOTION = "blink_or_motion", "Blink or motion", "Let the patient rest, use tracking, and retake."
    OFF_CENTRE = "off_centre", "Off centre", "Run with --grid auto, or move the grid in the report."
    CENTRE_NOT_FOUND = "centre_not_found", "Fovea or disc not found", "Check the grid's centre in the report."
    UNCERTAIN_LAYERS = "uncertain_layers", "Uncertain layers", "Check the boundaries, and correct them."
    NO_RETINA = "no_retina", "No retina found", "Check that the scan shows the retina, and retake."

    # Angiography: AROMA's artifacts (shadow is above)
    MOTION = "motion", "Motion", "Let the patient rest, use tracking, and retake."
    DEFOCUS = "defocus", "Defocus", "Correct the focus, use tear drops, and retake."
    TILT = "tilt", "Tilt", "Shift the beam across the pupil until the retina lies level, and retake."
    DECENTRATION = "decentration", "Decentration", "Centre the fovea and keep the retina in frame; retake."
    FAZ_SEGMENTATION = "faz_segmentation", "Device's FAZ outline", "Correct the outline on the device."
    REFRACTIVE_SHIFT = "refractive_shift", "Refractive shift", "Use tear drops and retake without blinks."

    # Angiography: the FAZ and the densities
    FAZ_NOT_FOUND = "faz_not_found", "No FAZ found", "Retake centred on the fovea, or draw the outline."
    FAZ_CUT_OFF = "faz_cut_off", "FAZ cut off", "Retake centred on the fovea."
    FAZ_AMBIGUOUS = "faz_ambiguous", "Several FAZ candidates", "Draw the outline in the report."
    FAZ_UNCERTAIN = "faz_uncertain", "Uncertain FAZ outline", "Check the outline, and redraw it if needed."
    NO_FLOW_SIGNAL = "no_flow_signal", "No flow signal", "Export a slab with a retinal plexus, or retake."
    UNCERTAIN_VESSELS = (
        "uncertain_vessels",
        "Uncertain vessels",
        "Check that the capillaries are visible, or retake.",
    )

    # Files that give no measurement
    NOT_A_SCAN = "not_a_scan", "Not a scan", "Export the B-scans or the en face angiograms."
    WRONG_ORIENTATION = "wrong_orientation", "Not upright", "Save the B-scan with the vitreous at the top."
    EMPTY_FILE = "empty_file", "Empty file", "Copy or export the file again."
    TRUNCATED = "truncated", "Truncated file", "Copy or export the file again."
    UNREADABLE = "unreadable", "Unreadable file", "Export the scan again, in a format that the manual lists."
    MISSING_IMAGE = "missing_image", "Image missing", "Copy the export's whole directory."
    UNSUPPORTED = "unsupported", "Unsupported format", "Export the scan in a format that the manual lists."
    SCRAMBLED = "scrambled", "Scrambled pixels", "Export again as standard, unencrypted DICOM."
    TOO_LARGE = "too_large", "Too large", "Check the file: it claims more pixels than any device records."
    CONFLICT = "conflict", "Conflicting metadata", "Correct or remove the flag or the sheet's value."
    MODEL_FAILED = "model_failed", "Model failed", "Try the model on this scan by itself."
    CRASHED = "crashed", "Processing failed", "Run again with more memory or fewer workers."
