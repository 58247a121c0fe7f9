import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawmap import FlawmapError
from flawmap.decoding.tables import Layout, Table, read_table


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n,4\n",
        "a,b\r\n1.5,2\r\nNaN,4\r\n\r\n",
        "Title;;\n;;\nx;y;\n1,5;2;\n#N/A;4;\n",
        ",a,b\n0,1.5,2\n1,,4\n",
        "1.5\t2\n\t4\n",
        '"1,5","2"\n"","4"\n',
        "  1.5   2\n  nan   4\n",
        "0,1,2\n1.5,2,\n,4,\n",
        "id,a,b\nfirst row,1.5,2\nsecond row,,4e0",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "m.csv").write_text(text, newline="")
    np.testing.assert_array_equal(read_table(tmp_path / "m.csv").values, [[1.5, 2], [np.nan, 4]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,234;2\n3;4", "line 1: '1,234' may be"),
        (b"1,2,3\n4,5\n6,7,8", "line 2: 2 cells"),
        (b"1,2,3\n4,x,6\n7,8,9", "line 2: 'x'"),
        (b"1,2,3\n4,5,6\n7,8,9\nx,8,9", "line 4: 'x'"),
        (b"1,5;2.5\n3;4", "line 1: '1,5' is not"),
        (b"caf\xe9,b\n1,2", "UTF-8"),
        (b"", "not a table"),
        (b"a;b\n1.200;950\n2.400;1.100", "line 2: '1.200' may be"),
        (b"#DIV/0!,#DIV/0!,3\n4,5,6\n7,8,9", "line 1: '#DIV/0!'"),
        (b"a,b\n#DIV/0!,2\n#DIV/0!,5\n#REF!,8", "line 2: '#DIV/0!'"),
        (b"inf,inf,inf\n4,5,6\n7,8,9", "line 1: 'inf'"),
        (b"a,b,c\n5%,2,3\n6%,5,6", "line 2: '5%'"),
        (b"Gain,2,\n1.5,2.5,3.5\n4.5,5.5,6.5", "line 1: 'Gain'.*--header-rows"),
        (b"n,a\n17,1\nA1,2\nB2,3\nC3,4", "line 3: 'A1'.*--label-columns"),
        (b"sample,400,410,420\nA,0.1,0.2,0.3\nB,0.2,0.4,0.6", "line 1: this row may name the columns"),
        (b",400,410,420\n7,0.1,0.2,0.3\n8,0.2,0.4,0.6", "line 1: this row may name the columns"),
        (b"0,1,2\n1,2,3\n2,3,4", "line 1: this row may name the columns"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, cause):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(FlawmapError, match=f"m.csv.*{cause}"):
        read_table(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("text", "layout", "values"),
    [
        ("1.003,5;2.000,5\n4,5;5,5", Layout(), [[1003.5, 2000.5], [4.5, 5.5]]),
        ("1 003,5;2\n4,5;5", Layout(), [[1003.5, 2], [4.5, 5]]),
        ('"1,003.5",2\n"2,003.5",5', Layout(), [[1003.5, 2], [2003.5, 5]]),
        ("\u22121.5,2\n\u22124,5", Layout(), [[-1.5, 2], [-4, 5]]),
        ("a,b\nNaN,NA\n1,2\n,\n3,4\n,\n", Layout(), [[np.nan, np.nan], [1, 2], [np.nan, np.nan], [3, 4]]),
        ("day,a\n2027-01-04,1\n05.01.2027,2", Layout(), [[1], [2]]),
        (",0,1\n0,7,8\n1,9,5", Layout(), [[7, 8], [9, 5]]),
        ("1.200;950\n3;4", Layout(decimal=","), [[1200, 950], [3, 4]]),
        ("1.200;950\n3;4", Layout(decimal="."), [[1.2, 950], [3, 4]]),
        ("1,5 2,5\n4,5 5,5", Layout(separator=" "), [[1.5, 2.5], [4.5, 5.5]]),
        ("id,400,410\n7,1,2\n8,3,#DIV/0!", Layout(None, None, 1, 1, ("#DIV/0!",)), [[1, 2], [3, np.nan]]),
        ("0,1,2\n1.5,2,3\n2,3,4", Layout(header_rows=0), [[0, 1, 2], [1.5, 2, 3], [2, 3, 4]]),
    ],
)
def test_numbers_are_never_taken_for_labels_and_flags_settle_the_rest(tmp_path, text, layout, values):
    (tmp_path / "m.csv").write_text(text, "utf-8")
    np.testing.assert_array_equal(read_table(tmp_path / "m.csv", layout).values, values)


@given(st.lists(st.floats(allow_infinity=False), min_size=4, max_size=4), st.sampled_from([",.", ";,", "\t."]))
def test_what_is_written_reads_back_exactly(tmp_path_factory, cells, form):
    values, path = np.array([[0.5, 0.25], *np.reshape(cells, (2, 2))]), tmp_path_factory.mktemp("t") / "m.csv"
    path.write_bytes(Table(values, [["n", "=a", "b"]], [["x"], ["@y"], ["z"]], *form).with_values(values))
    table = read_table(path)
    np.testing.assert_array_equal(table.values, values)
    assert (table.column_names, table.row_names) == (["'=a", "b"], ["x", "'@y", "z"])
