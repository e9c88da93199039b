"""Write volumes and en face images as DICOM."""

import io
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from tests.readers.writers import BIRTH_DATE, PATIENT_ID, SURNAME, Volume

EN_FACE = "1.2.840.10008.5.1.4.1.1.77.1.5.7"


def create_sequence(**attributes) -> list[Dataset]:
    """A sequence of one item."""
    dataset = Dataset()
    dataset.update(attributes)
    return [dataset]


def round_decimals(*values) -> list[float]:
    return [round(float(value), 8) for value in values]


def create_image_dataset(frames: np.ndarray, sop_class: str, **attributes) -> Dataset:
    (dataset,) = create_sequence(
        SpecificCharacterSet="ISO_IR 100",
        PatientName=SURNAME,
        PatientID=PATIENT_ID,
        PatientBirthDate=BIRTH_DATE,
        StudyDate="20200102",
        Manufacturer="Topcon",
        ManufacturerModelName=f"Triton of {SURNAME}",
        SOPClassUID=sop_class,
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.3.4",
    )
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(frames[0] if len(frames) == 1 else frames, "MONOCHROME2", 8 * frames.itemsize)
    dataset.update(attributes)
    return dataset


def create_bscan_dataset(volume: Volume, *, spacing="shared", positions="localizer", **attributes) -> Dataset:
    """`spacing` is top, shared or frame; `positions` is localizer, patient or None."""
    attributes = {"Modality": "OPT", "ImageLaterality": volume.eye} | attributes
    dataset = create_image_dataset(volume.pixels, uid.OphthalmicTomographyImageStorage, **attributes)
    if volume.is_disc:
        dataset.AnatomicRegionSequence = create_sequence(CodeValue="81016008", CodingSchemeDesignator="SCT")
    if volume.fovea_index:
        dataset.PrimaryAnatomicStructureSequence = create_sequence(CodeValue="67046006")
        for tag, value in zip((0x00221623, 0x00221624, 0x00221626), (*volume.fovea_index, 9), strict=True):
            dataset.add_new(tag, "FL", value + 0.5)
    measures = {"PixelSpacing": round_decimals(volume.axial_um / 1000, volume.lateral_um / 1000)}
    if positions is None:
        measures["SliceThickness"] = round_decimals(volume.bscan_um / 1000)[0]
    if spacing == "top":
        dataset.update(measures)
    elif spacing == "shared":
        dataset.SharedFunctionalGroupsSequence = create_sequence(
            PixelMeasuresSequence=create_sequence(**measures)
        )
    dataset.PerFrameFunctionalGroupsSequence = []
    for index, (start, end) in enumerate(volume.endpoints_mm):
        group = {"PixelMeasuresSequence": create_sequence(**measures)} if spacing == "frame" else {}
        if volume.is_circle(index):
            # Superior first: up the localizer, from either side.
            angles = np.linspace(0, 2 * np.pi, volume.pixels.shape[2], endpoint=False)
            offset = (start - end)[0]
            path_mm = end[::-1] + np.stack([-abs(offset) * np.sin(angles), offset * np.cos(angles)], -1)
            group["OphthalmicFrameLocationSequence"] = create_sequence(
                ReferenceCoordinates=(path_mm / 0.0113).ravel().tolist()
            )
            pixel_spacing = round_decimals(volume.axial_um / 1000, volume.get_lateral_um(index) / 1000)
            group["PixelMeasuresSequence"] = create_sequence(PixelSpacing=pixel_spacing)
        elif positions == "localizer":
            rows_and_columns = [value / 0.0113 for value in (*start[::-1], *end[::-1])]
            group["OphthalmicFrameLocationSequence"] = create_sequence(ReferenceCoordinates=rows_and_columns)
        elif positions == "patient":
            x, y = (end - start) / np.linalg.norm(end - start)
            group["PlanePositionSequence"] = create_sequence(
                ImagePositionPatient=round_decimals(start[0], 0, -start[1])
            )
            group["PlaneOrientationSequence"] = create_sequence(
                ImageOrientationPatient=round_decimals(x, 0, -y, 0, 1, 0)
            )
        dataset.PerFrameFunctionalGroupsSequence += create_sequence(**group)
    return dataset


def create_en_face_dataset(image: np.ndarray, code: int, *, field_mm=3.0, **attributes) -> Dataset:
    defaults = {
        "Modality": "OPT",
        "ImageLaterality": "L",
        "PixelSpacing": round_decimals(*[field_mm / image.shape[1]] * 2),
        "OphthalmicImageTypeCodeSequence": create_sequence(CodeValue=str(code), CodingSchemeDesignator="DCM"),
    }
    return create_image_dataset(image[None], EN_FACE, **defaults | attributes)


def compress_jpeg2000(dataset: Dataset, change=bytes) -> Dataset:
    streams = []
    for frame in dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns):
        Image.fromarray(frame).save(encoded := io.BytesIO(), "JPEG2000", no_jp2=True)
        streams.append(change(encoded.getvalue()))
    dataset.PixelData = encapsulate(streams)
    dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    return dataset


def save_dataset(path: Path, dataset: Dataset) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def compress_lossless_jpeg(dataset: Dataset, syntax=uid.JPEGLosslessSV1) -> Dataset:
    """GDCM compresses the frames as a plain capture: an OCT header that it dislikes ends the process."""
    import gdcm

    capture = create_image_dataset(
        dataset.pixel_array, uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage
    )
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    with TemporaryDirectory() as directory:
        path = save_dataset(Path(directory) / "capture", capture)
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        dataset["PixelData"] = dcmread(path)["PixelData"]
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def compress_rle(dataset: Dataset) -> Dataset:
    dataset.compress(uid.RLELossless, encoding_plugin="pydicom")
    return dataset


def create_syntax_setter(syntax: str):
    def edit_dataset(dataset: Dataset) -> Dataset:
        dataset.file_meta.TransferSyntaxUID = syntax
        return dataset

    return edit_dataset


def write_frames(directory: Path, volume: Volume, *, positions="patient") -> Path:
    """A file for each frame, with no extension and with names out of order."""
    for number in range(len(volume.pixels)):
        dataset = create_bscan_dataset(
            replace(volume.select_bscans([number]), fovea_index=None), spacing="top", positions=positions
        )
        dataset.InstanceNumber = number + 1
        if positions is None:
            dataset.SliceThickness = round_decimals(volume.bscan_um / 1000)[0]
        save_dataset(directory / f"IM{number * 389 % 997}", dataset)
    return directory
