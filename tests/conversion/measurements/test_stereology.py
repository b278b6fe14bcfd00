import math

import pytest
from scipy import optimize

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.measurements.counts import count_tables, read_counts
from atlaspress.conversion.measurements.settings import MeasurementSettings
from atlaspress.conversion.measurements.stereology import Estimate, fieller_interval

SHEET = {"thickness": "67.23 ± 0.90 µm", "section_thickness": "10 um", "volume_mm3": 22.97}


def counted(**tables):
    (table,) = count_tables(MeasurementSettings.model_validate(tables), {})
    return {(row[0], row[2]): row[3:7] for row in table.rows}


def test_the_papers_neurons_follow_from_its_inputs():
    rows = counted(counts={"osn": {"per_mm": "78.31 +- 4.65", **SHEET}})
    paper = (2_675_323, 163_486, 2_406_390, 2_944_259)
    assert rows["osn", "total"] == pytest.approx(paper, rel=0.005)
    assert rows["osn", "density_per_mm3"][:2] == pytest.approx((116_472.64, 7118.24), rel=0.005)
    assert rows["osn", "area_mm2"][:2] == pytest.approx((341.66, 341.66 * 0.9 / 67.23), rel=1e-4)


def test_the_papers_glomeruli_follow_from_its_inputs():
    volumes = {"left": 1.55, "right": 1.34}
    rows = counted(
        spheres={k: {"volume_mm3": v, "diameter": "59.60 um"} for k, v in volumes.items()}
    )
    assert (rows["left", "spheres"][0], rows["right", "spheres"][0]) == (13_983, 12_088)


def test_abercrombie_corrects_the_mean_of_a_table_of_counts(tmp_path):
    table = tmp_path / "counts.csv"
    table.write_text(
        "Counts in Fiji\nSection;Length (µm);Count\n1;500;50\n\n2;2000;240\n3;1000;140\n"
    )
    rows = counted(counts={"osn": {"table": table, "nucleus": "6 um", **SHEET}})
    assert rows["osn", "per_mm"][:2] == pytest.approx((120 * 10 / 16, 20 / 3**0.5 * 10 / 16), 1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("count,length\n1,2\n3,4\n", "no unit"),
        ("count,length_mm\n1,2\n", "two or more"),
        ("count,length_mm\n1,2\n3,0\n", "line 3"),
        ("section,count,length_mm\n1,1,2\n2,3,4\nTotal,4,6\n", "summary"),
    ],
)
def test_a_table_of_counts_that_would_mislead_is_refused(tmp_path, text, cause):
    (tmp_path / "counts.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_counts(tmp_path / "counts.csv")


def test_fiellers_limits_are_where_the_difference_becomes_significant():
    def excess(ratio):
        return abs(10 - ratio * 4) / math.hypot(1.5, ratio * 0.8) - 1.959964

    limits = optimize.brentq(excess, 0, 2.5), optimize.brentq(excess, 2.5, 20)
    assert fieller_interval(Estimate(10, 1.5), Estimate(4, 0.8), 0.95) == pytest.approx(limits)
    assert fieller_interval(Estimate(10, 1.5), Estimate(4, 3), 0.95) == (-math.inf, math.inf)
