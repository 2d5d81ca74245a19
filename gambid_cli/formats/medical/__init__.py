"""The formats of MRI, ultrasound and microscopy: NIfTI, DICOM, OME-Zarr and NumPy's own."""
