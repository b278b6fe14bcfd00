"""A small generated specimen of plain shapes and pure colours, for tests that look at pixels.

Points are (column, row, plane); pixels are 10 µm and planes 20 µm. Columns run to the specimen's
right, rows downward and sections to its back, which is a left-handed set of axes.
"""

import numpy as np
import tifffile

import atlaspress

SIZE = 128, 96, 48
VOXEL_UM = np.array([10, 10, 20])
MISSING = 13  # the section of plane 12
CENTRE = np.array([64, 48, 24])
BALL = np.array([94, 48, 24])  # magenta, 180 µm in radius
ROD = np.array([34, 48, 24])  # cyan, 100 µm in radius and 560 µm long, from front to back
SPOT = np.array([64, 48, 40])  # yellow, in an image only

RECIPE = """
title = "Phantom <b>&"
id = "phantom"
description = "A generated specimen."
authors = ["The phantom's makers"]
license = "CC-BY-4.0"
orientation = "RIP"

[sections]
pixel_size = "10 um"
spacing = "20 um"
register = "none"

[images]
nuclei = { source = "nuclei", color = "#0000ff" }
fibres = { source = "fibres", color = "#ff0000" }
vessels = { source = "vessels", color = "#00ff00" }
marker = { source = "marker", color = "#ffff00" }

[labels]
organs = { source = "organs", table = "organs.csv" }
shell = { source = "shell", name = "Shell", color = "#ff8000" }
"""
TABLE = """id,name,color,parent,description
1,Ball,#ff00ff,3,A sphere on the right
2,Rod,#00ffff,3,A cylinder on the left
3,Core,#ffffff,,
"""


def build_phantom(folder, recipe=RECIPE):
    """Writes sources and a recipe into a folder, and gives the path of the atlas built there."""
    z, y, x = np.indices(SIZE[::-1])
    points = np.stack([x, y, z], axis=-1) + 0.5

    def within(centre, radii_um):
        return np.linalg.norm((points - centre) * VOXEL_UM / radii_um, axis=-1) < 1

    tissue = within(CENTRE, (590, 440, 450))
    rod = within(ROD, (100, 100, np.inf)) & (abs(z + 0.5 - ROD[2]) < 14)
    texture = 3000 + 300 * np.sin(x / 2) * np.sin(y / 2 + z)
    volumes = {
        "nuclei": tissue * texture,
        "fibres": (tissue & (y < 24)) * texture,
        "vessels": (tissue & (y >= 72)) * texture,
        "marker": within(SPOT, 90) * texture,
        "organs": within(BALL, 180) + 2 * rod,
        "shell": tissue & ~within(CENTRE, (540, 390, 400)),
    }
    for name, volume in volumes.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, plane in enumerate(volume.astype(np.uint16), 1):
            if number != MISSING:
                tifffile.imwrite(folder / name / f"s{number}.tif", plane)
    (folder / "organs.csv").write_text(TABLE)
    (folder / "atlas.toml").write_text(recipe)
    return atlaspress.build(folder / "atlas.toml", folder / "atlas", workers=1, quiet=True).path
