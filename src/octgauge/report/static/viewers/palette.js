// The colours of overlays and maps. Neighbouring boundaries differ for every kind of colour blindness.

import { clamp, interpolate } from "#lib/math.js";

const BOUNDARY_COLOURS = [
  "#f0e442",
  "#56b4e9",
  "#e69f00",
  "#e38fc0",
  "#2fd6a8",
  "#b79cff",
  "#3d8bff",
  "#ff5c5c",
];
const VIRIDIS = [
  [68, 1, 84],
  [70, 50, 126],
  [54, 92, 141],
  [39, 127, 142],
  [31, 161, 135],
  [74, 193, 109],
  [160, 218, 57],
  [253, 231, 37],
];

export const FAZ_COLOUR = "#56b4e9";
export const VIRIDIS_GRADIENT = `linear-gradient(to right, ${VIRIDIS.map((rgb) => `rgb(${rgb})`)})`;

export const LESION_STYLES = {
  irf: { label: "Intraretinal fluid", abbreviation: "IRF", colour: "#00c2ff" },
  srf: { label: "Subretinal fluid", abbreviation: "SRF", colour: "#7cf03c" },
  shrm: { label: "Hyperreflective", abbreviation: "SHRM", colour: "#ff4fd8" },
  sub_rpe: { label: "Sub-RPE", abbreviation: "sub-RPE", colour: "#ffb000" },
};

export const ARTIFACT_COLOURS = {
  motion: "#f0e442",
  defocus: "#2fd6a8",
  tilt: "#ff9d2e",
  decentration: "#b79cff",
  shadow: "#ff5c5c",
  faz_segmentation: "#3d8bff",
  refractive_shift: "#ff8fe0",
};

/** A model with more boundaries than colours gets further hues. */
export const getBoundaryColour = (index) => BOUNDARY_COLOURS[index] ?? `hsl(${(index * 137) % 360} 70% 80%)`;

/** Write the viridis colour of `fraction` as RGBA at `offset` of `pixels`. */
export function writeViridis(pixels, offset, fraction) {
  const position = clamp(fraction, 0, 0.9999) * (VIRIDIS.length - 1);
  const index = Math.floor(position);
  for (let channel = 0; channel < 3; channel++) {
    pixels[offset + channel] = interpolate(
      VIRIDIS[index][channel],
      VIRIDIS[index + 1][channel],
      position - index,
    );
  }
  pixels[offset + 3] = 255;
}
