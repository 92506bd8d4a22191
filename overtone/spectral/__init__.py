"""Graph frequencies: the Laplacian's spectrum, filters, and where a signal keeps its energy."""

from overtone.spectral.spectrum import (
    BANDS,
    EstimatedSpectrum,
    ExactSpectrum,
    Laplacian,
    Measure,
    Spectrum,
    spectrum_of,
)

__all__ = [
    "BANDS",
    "EstimatedSpectrum",
    "ExactSpectrum",
    "Laplacian",
    "Measure",
    "Spectrum",
    "spectrum_of",
]
