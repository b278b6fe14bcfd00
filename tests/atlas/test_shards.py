import gzip

import numpy as np
import pytest
from isal import isal_zlib

from atlaspress.atlas.shards import gzipped


@pytest.mark.parametrize("length", [0, 1, 8, 9, 300_000])
def test_gzip_reads_what_is_packed(length):
    data = np.random.default_rng(0).integers(0, 9, length, np.uint8).tobytes()
    assert gzip.decompress(gzipped(data)) == data


def test_packed_bytes_do_not_depend_on_where_the_packer_lies_in_memory():
    """ISA-L on its own gives other bytes about once in 3,000 of these tries."""
    samples = [row.tobytes() for row in np.random.default_rng(0).integers(0, 4, (100, 2000), "u1")]
    first, in_the_way = list(map(gzipped, samples)), []
    for _ in range(400):
        in_the_way.append(isal_zlib.compressobj(1))
        assert list(map(gzipped, samples)) == first
