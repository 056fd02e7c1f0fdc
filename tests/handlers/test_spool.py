from oddsmith.handlers.spool import Spool


def test_only_a_long_reply_goes_to_the_file(tmp_path):
    with Spool(tmp_path / "reply") as spool:
        spool.write(b"start")
        assert (spool.content, list(tmp_path.iterdir())) == (b"start", [])
        spool.write(bytes(5 << 20))
        assert spool.content is None
    assert (tmp_path / "reply").read_bytes() == b"start" + bytes(5 << 20)
