import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaspress import InputError
from atlaspress.atlas.names import atlas_id, distinct_folder_names, folder_name
from atlaspress.atlas.units import format_length, parse_bytes, parse_length


@pytest.mark.parametrize(
    "text", ["2.5 um", "2.5µm", "2.5 μm", "2,5 Microns", "2500nm", ".0025 MM", "2.5e-6 metres"]
)
def test_a_length_is_read_however_it_is_spelled(text):
    assert parse_length(text) == 2500


@pytest.mark.parametrize("text", ["2.5", "um", "-1 um", "0 um", "1e999 um", "1,097 um", "2 px"])
def test_an_unclear_length_is_refused(text):
    with pytest.raises(InputError):
        parse_length(text)


@given(st.floats(0.1, 1e9))
def test_a_formatted_length_reads_back(nm):
    assert parse_length(format_length(nm)) == pytest.approx(nm, rel=1e-5)


def test_sizes_are_decimal_unless_they_say_otherwise():
    assert [parse_bytes(t) for t in ("4GB", "500 m", "1.5GiB")] == [4e9, 5e8, 1.5 * 2**30]


def test_names_become_legal_folders_and_ids():
    names = ["eye white", "CA1/CA2: tip?", "..", "NUL", "info", "Glomérule."]
    folders = ["eye white", "CA1_CA2_ tip_", "_", "_NUL", "_info", "Glomérule"]
    assert [folder_name(name) for name in names] == folders
    assert distinct_folder_names(["a/b", "A:b", "a_b"]) == ["a_b", "A_b-2", "a_b-3"]
    assert atlas_id("Mäuse Hirn (2)") == "Mause-Hirn-2"
    assert atlas_id("脳") != atlas_id("鼻")
