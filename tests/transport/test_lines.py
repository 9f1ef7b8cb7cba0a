import os

from stream_detector.transport.lines import LineReader


def test_lines_come_as_they_arrive_whatever_their_ends():
    source, sink = os.pipe()
    reader = LineReader(source, longest=10)

    def after(data):
        os.write(sink, data) if data else os.close(sink)
        lines = reader.read()
        return [lines[row] for row in range(len(lines))]

    assert after(b"\xef\xbb\xbfone\r\n\n \t\r\n tw") == [b"one"]
    assert after(b"o") == []
    assert after(b"\n" + b"x" * 5000) == [b" two"]
    overlong, following = after(b"x\nthree\nlast")
    assert 10 < len(overlong) < 100 and following == b"three"
    assert after(b"") == [b"last"] and reader.ended
    os.close(source)
