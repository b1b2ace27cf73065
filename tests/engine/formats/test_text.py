import pytest

from gridgene.errors import InputError
from gridgene.formats.text import decode

TEXT = "ПС Южная,R7,1999\r\n1,Ua,A,,кВ,0.009\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251", "cp866"])
def test_text_is_decoded_with_its_line_ends_and_without_a_byte_order_mark(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


def test_the_users_encoding_overrules_the_guess():
    assert decode(TEXT.encode("koi8-r"), "koi8-r") == TEXT


@pytest.mark.parametrize("encoding", ["ascii", "no such"])
def test_a_wrong_encoding_names_the_option(encoding):
    with pytest.raises(InputError) as caught:
        decode(TEXT.encode(), encoding, "a.cfg")
    assert (caught.value.file, caught.value.field) == ("a.cfg", "encoding")
