import json

import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.tables.structures import read_structures

PLAIN = [(1, "brain", "#ff8000"), (614454277, "left eye", "#019399")]
BRAIN = {"id": 1, "name": "brain"}
EYE = {"id": 614454277, "name": "left eye"}


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
    return read_structures(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id,name,color\n0,none,\n1,brain,#FF8000\n614454277,left eye,19399\n"),
        ("a.csv", "Organs\n\nLabel;Name;R;G;B\n1;brain;255;128;0\n614454277;left eye;1;147;153\n"),
        ("a.csv", "Pixel value,Tissue,color_hex\n1,brain,0xFF8000\n614454277,left eye,#019399\n"),
        ("a.json", [BRAIN | {"color": [1, 0.502, 0]}, EYE | {"color": [0.004, 0.576, 0.6]}]),
        ("a.csv", "No.,Label,Name,Color\n1,1,brain,#ff8000\n2,614454277,left eye,#019399\n"),
        ("a.csv", "index;label;r;g;b\n1;brain;1;0,502;0\n614454277;left eye;0,004;0,576;0,6\n"),
        (
            "a.tsv",
            "ID\tStructure\tColour\n1.0\tbrain\t255 128 0\n614454277\tleft eye\t[1, 147, 153]",
        ),
        (
            "a.txt",
            '# ITK-SNAP\n1 255 128 0 1 1 1 "brain"\n614454277\t1 147 153 0.5 1 0 "left eye"\n',
        ),
        (
            "a.ctbl",
            "0 background 0 0 0 0\n1 brain 255 128 0 255\n614454277 left_eye 1 147 153 255\n",
        ),
        ("a.txt", "#No. Name R G B A\n\n1  brain  255 128 0  0\n614454277 left eye 1 147 153 0\n"),
        ("a.json", [BRAIN | {"rgb_triplet": [255, 128, 0]}, EYE | {"rgb_triplet": [1, 147, 153]}]),
    ],
)
def test_each_kind_of_table_gives_ids_names_and_colours(tmp_path, name, text):
    assert [(s.id, s.name, s.color) for s in read(tmp_path, name, text)] == PLAIN


@pytest.mark.parametrize(
    "text", ["1 brain\n2 layer 4\n", '1,brain\n2,"layer 4"\n', "Regions\n1\tbrain\n2\tlayer 4"]
)
def test_a_list_needs_no_header(tmp_path, text):
    assert [(s.id, s.name) for s in read(tmp_path, "a.txt", text)] == [(1, "brain"), (2, "layer 4")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id,name,parent\n1,brain,\n614454277,left eye,1.0\n"),
        ("a.csv", "id,name,parent\n1,brain,-1\n614454277,left eye,Brain\n"),
        ("a.csv", "id,name,structure_id_path\n1,brain,/1/\n614454277,left eye,/1/614454277/\n"),
        ("a.json", {"msg": [BRAIN | {"children": [EYE]}]}),
        ("a.json", [BRAIN, EYE | {"structure_id_path": [1, 614454277]}]),
    ],
)
def test_each_kind_of_hierarchy_gives_parents(tmp_path, name, text):
    assert [s.parent for s in read(tmp_path, name, text)] == [None, 1]


def test_a_parent_that_is_only_named_becomes_a_group(tmp_path):
    group, *members = read(tmp_path, "a.csv", "id,name,group\n1,heart,Organs\n2,lung,organs\n")
    assert group.name == "Organs"
    assert [member.parent for member in members] == [group.id, group.id]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name\n1,a\n1,b\n", "id 1 twice, as 'a' and as 'b'"),
        ("id,name\n1.5,a\n", "line 2: '1.5' in column 'id' must be a whole number"),
        ("id,name\n6.14E+08,a\n", "may have been rounded"),
        ("id,name\n-1,a\n", "the id -1"),
        ("id,name,color\n1,a,reddish\n", "'reddish' in column 'color' is not a colour"),
        ("id,name,r,g,b\n1,a,300,0,0\n", "'300' in column 'r' is outside"),
        ("id,name,parent\n1,a,2\n2,b,1\n", "parents in a circle"),
        ("id,name,parent\n1,a,7\n", "the parent 7, which it does not list"),
        ("id,name,parent\n1,a,\n2,b,1\n3,c,#REF!\n", "'#REF!' .* is no structure's id"),
        ("1,a,red\n2,b,blue\n", "add a header row"),
        ("x,y\n10,20\n", "names no structures"),
        ("id,name\n1,\n2,\n", "nothing in its column of names"),
        ("id,name,r,g,b\n1,a,9,,9\n", "the empty cell in column 'g'"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "a.csv", text)


def test_a_parent_is_found_whatever_its_spaces_and_accents(tmp_path):
    text = "id,name,parent\n1,Oeil\xa0e\u0301,\n2,Lens\x07,oeil  é\n"
    (tmp_path / "a.csv").write_text(text, "utf-8")
    found = [(s.name, s.parent) for s in read_structures(tmp_path / "a.csv")]
    assert found == [("Oeil é", None), ("Lens", 1)]


@pytest.mark.parametrize(
    ("name", "count", "id_", "called", "color"),
    [
        ("frog/labels.csv", 15, 9, "large intestine", None),
        ("colin27/aal.nii.txt", 116, 1, "Precentral_L", "#cccccc"),
        ("allen-labels/structure_tree_safe_2017.csv", 1327, 567, "Cerebrum", "#b0f0ff"),
        ("allen-labels/AllenMouseBrain_Atlas_CCF_2017.label", 1327, 567, "Cerebrum", "#b0f0ff"),
        ("spl-brain/hncma-atlas-lut.ctbl", 343, 12, "left putamen", "#d29da6"),
        ("spl-brain/atlasStructure.json", 407, 79, "left red nucleus", "#ff950a"),
        ("formats/label-tables/FreeSurferColorLUT.txt", 1265, 11, "Left-Caudate", "#7abadc"),
        ("formats/label-tables/itksnap_label_description_Br.txt", 141, 4, "FI - 10329", "#c1a68f"),
        (
            "formats/label-tables/waxholm_rat_v4_atlas/labels.txt",
            222,
            3,
            "Subthalamic nucleus",
            "#0000ff",
        ),
    ],
)
def test_real_tables(real_data, name, count, id_, called, color):
    structures = {structure.id: structure for structure in read_structures(real_data / name)}
    assert (len(structures), structures[id_].name, structures[id_].color) == (count, called, color)


def test_allens_two_tables_agree_on_every_colour(real_data):
    names = ("structure_tree_safe_2017.csv", "AllenMouseBrain_Atlas_CCF_2017.label")
    one, other = (
        {s.id: s.color for s in read_structures(real_data / "allen-labels" / n)} for n in names
    )
    assert one == other


def test_colours_and_parents_may_be_written_in_plain_words(tmp_path):
    _, rib = read(tmp_path, "a.csv", "id,name,colour code,part of\n1,bone,,\n2,rib,Sky Blue,bone\n")
    assert (rib.color, rib.parent) == ("#87ceeb", 1)


def test_a_parent_whose_name_stands_twice_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match=r"line 3: 'lung' .* several structures"):
        read(tmp_path, "a.csv", "id,name,parent\n1,lung,\n2,lobe,lung\n3,lung,\n")
