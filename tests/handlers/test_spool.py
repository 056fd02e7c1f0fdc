from oddsmith.handlers.spool import CsvSpool, Spool


def test_only_a_long_reply_goes_to_the_file(tmp_path):
    with Spool(tmp_path / "reply") as spool:
        spool.write(b"start")
        assert (spool.content, list(tmp_path.iterdir())) == (b"start", [])
        spool.write(bytes(5 << 20))
        assert spool.content is None
    assert (tmp_path / "reply").read_bytes() == b"start" + bytes(5 << 20)


def test_a_line_break_in_a_cell_is_no_row_wherever_the_pieces_part(tmp_path):
    text = b'id,p\r\n"a\r\n""b""\n",1\r\nc,0\r\n'
    for cut in range(len(text)):
        with CsvSpool(tmp_path / "reply") as spool:
            spool.write(text[:cut])
            spool.write(text[cut:])
            assert spool.rows == 2
