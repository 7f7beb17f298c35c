use std::io::Cursor;

use clap::Parser;

use super::*;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    text: TextFlags,
}

fn read_with(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Table<f32>, String> {
    let flags = Flags::parse_from(["warpline"].into_iter().chain(flags.split_whitespace()));
    let source = Source::new(Cursor::new(bytes.as_ref().to_vec()), None).unwrap();
    read(source, &flags.text.hints()[0], to_f32, &Progress::hidden())
}

/// Checks the values, and that the notes hold `noted`, or are empty if it is.
#[track_caller]
fn check<const N: usize>(bytes: impl AsRef<[u8]>, flags: &str, rows: &[[f32; N]], noted: &str) {
    let text = String::from_utf8_lossy(bytes.as_ref()).into_owned();
    let table = read_with(bytes, flags).unwrap_or_else(|fault| panic!("{text:?}: {fault}"));
    assert_eq!(table.shape.sizes(), [rows.len(), N], "{text:?}");
    assert_eq!(format!("{:?}", table.values), format!("{:?}", rows.as_flattened()), "{text:?}");
    let notes = table.notes.join("\n");
    assert!(notes.contains(noted) && notes.is_empty() == noted.is_empty(), "{text:?}: {notes}");
}

#[track_caller]
fn check_refused(text: &str, expected: &str) {
    match read_with(text, "") {
        Ok(table) => panic!("{text:?} was read as {table:?}"),
        Err(fault) => assert!(fault.contains(expected), "{text:?}: {fault}"),
    }
}

const MATRIX: [[f32; 3]; 2] = [[1.5, -2.0, 3.0], [4.0, 5000.5, 6.0]];

#[test]
fn spellings_of_one_table_need_no_note() {
    for text in [
        "1.5,-2,3\n4,5000.5,6",
        "1.5,-2,3\r\n4,5000.5,6\r\n",
        "1.5,-2,3\r4,5000.5,6\r",
        "\u{feff}1.5,-2,3\n\u{feff}4,5000.5,6\n",
        "1.5, -2, 3\n4 , 5000.5 , 6\n",
        "1.5,\t-2,\t3\n4,\t5000.5,\t6\n",
        "1.5;-2;3\n4;5000.5;6\n",
        "1.5|-2|3\n4|5000.5|6\n",
        "  1.5  -2 \t3\n    4 5000.5 6 \n",
        "\"1.5\",\"-2\",\"3\"\n\"4\",\"5000.5\",\"6\"\n",
        "'1.5' '-2' '3'\n'4' '5000.5' '6'\n",
        "+1.5,−2,3.\n4e0,5.0005D+03,.6E1\n",
        "1.5 -2 3 # first\n4 5000.5 6# second\n",
        "sep=;\n1.5;-2;3\n4;5'000.5;6\n",
    ] {
        check(text, "", &MATRIX, "");
    }
}

#[test]
fn the_mark_or_the_flag_gives_the_encoding() {
    let text = "1.5\t-2\t3\r\n4\t5000.5\t6\r\n";
    for (order, name) in
        [(u16::to_le_bytes as fn(_) -> _, "utf-16le"), (u16::to_be_bytes, "utf-16be")]
    {
        let encoded = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(order));
        check(encoded(&format!("\u{feff}{text}")), "", &MATRIX, "");
        check(encoded(text), &format!("--encoding {name}"), &MATRIX, "");
        assert!(read_with(encoded(text), "").unwrap_err().contains("--encoding"));
    }
    check(b"h\xf6he;b;c\n1,5;-2;3\n4;5\xa0000,5;6\n", "", &MATRIX, "1 header");
    // Without its encoding, this may be a range with a dash.
    assert!(read_with(b"5\xa0000;6\n", "").unwrap_err().contains("--encoding"));
    check(b"5\xa0000;6\n", "--encoding windows-1252", &[[5000.0, 6.0]], "");
}

#[test]
fn what_is_skipped_is_said() {
    for (above, below, noted) in [
        ("a,b,c\n", "", "skipped 1 header"),
        ("\"net\nweight\",b,c\n", "", "skipped 1 header"),
        ("My 2 by 3 matrix\n", "", "skipped 1 title"),
        ("2024 results\n", "", "skipped 1 title"),
        ("Results, run 7; final\n\na,b,c\n", "", "skipped 1 blank row, 1 header, 1 title"),
        ("Exported,2024-01-31,\nRows,2,3\n,,\na,b,c\n", "", "1 header, 2 titles"),
        ("a,b,c\n,kg,kg\n", "", "skipped 1 header, 1 title"),
        ("# 1,2,3\n% 4\n// 5\n", "# end\n", "skipped 4 comments"),
        ("", "The end\n", "skipped 1 footer line"),
        ("a,b,c\n", ",,\nSource: survey,,\nRows,2,\n", "2 footer lines"),
    ] {
        check(format!("{above}1.5,-2,3\n4,5000.5,6\n{below}"), "", &MATRIX, noted);
    }
    for (text, noted) in [
        ("1.5,-2,3\n\n  \n,,\n4,5000.5,6\n", "skipped 3 blank rows"),
        ("1.5,-2,3,\n4,5000.5,6,\n", "skipped 1 empty column"),
        ("2 small rows\n1.5 -2 3\n4 5000.5 6\n", "skipped 1 header"),
        (
            "Survey of 2024 results\n\"\" 0 1 2\n\"New York\" 1.5 -2 3\nParis 4 5000.5 6\n",
            "1 header",
        ),
        ("Run 5\n1.5\t-2\t3\n4\t5000.5\t6\n", "skipped 1 title"),
        ("My matrix\n1.5 -2 3\n4 5000.5 6\n", "skipped 1 title"),
        (",,,\n,a,b,c\n,1.5,-2,3\n,4,5000.5,6\n", "1 empty column"),
        (
            "New York,1.5,-2,3\nParis,4,5000.5,6\nSource: a survey,,,\n",
            "1 footer line, 1 word column",
        ),
        (",a,b,c,\n0,1.5,-2,3,oak\n1,4,5000.5,6,elm\n", "1 header, 1 index column, 1 word column"),
        ("1.5,-2,3,oak\n4,5000.5,6,elm\n", "skipped 1 word column"),
        (
            "a,day,b,c,remark\n1.5,30 Jan 2024,-2,3,\n4,31 Jan 2024,5000.5,6,late\n",
            "2 word columns",
        ),
        ("#,a,b,c\n1,1.5,-2,3\n2,4,5000.5,6\n", "skipped 1 header, 1 index column"),
        ("a,b,c,ID\n1.5,-2,3,17.0\n4,5000.5,6,4.0\n", "skipped 1 header, 1 index column"),
        (",2021,2022,2023\nx,1.5,-2,3\ny,4,5000.5,6\n", "skipped 1 header, 1 index column"),
        ("1,5;-2;3\n4;5000,5;6\n", "commas mark decimals, as `1,5` on line 1 shows"),
        ("1,5 -2 3\n4 5000,5 6\n", "commas mark decimals"),
        ("\"1,5\",-2,3\n4,\"5.000,5\",6\n", "commas mark decimals"),
        ("1,5;-2;3\n4;5\u{202f}000,5;6\n", "commas mark decimals"),
    ] {
        check(text, "", &MATRIX, noted);
    }
}

#[test]
fn a_clean_table_of_numbers_needs_no_flag() {
    check("1,2\n3,4\n", "", &[[1.0, 2.0], [3.0, 4.0]], "pass `--decimal comma`");
    check("0,1,2\n3,4,5\n", "", &[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]], "");
    check("1,2,3\n4.5,5.5,6.5\n", "", &[[1.0, 2.0, 3.0], [4.5, 5.5, 6.5]], "");
    check("0,0\n0.5,1.5\n2.5,3.5\n", "", &[[0.0, 0.0], [0.5, 1.5], [2.5, 3.5]], "");
    check("0,5.5\n1,6.5\n2,7.0\n", "", &[[0.0, 5.5], [1.0, 6.5], [2.0, 7.0]], "");
    check("1\n10\n100\n", "", &[[1.0], [10.0], [100.0]], "");
    check("7", "", &[[7.0]], "");
}

#[test]
fn a_column_with_a_name_is_data() {
    check("x,y\n0,0.0\n1,1.5\n2,3.0\n", "", &[[0.0, 0.0], [1.0, 1.5], [2.0, 3.0]], "1 header");
    check("a,b\nTrue,1.5\nFALSE,2.5\n", "", &[[1.0, 1.5], [0.0, 2.5]], "1 header");
    check("row,col\n0,5\n0,7\n", "", &[[0.0, 5.0], [0.0, 7.0]], "1 header");
    check("vd,id\n1,0.5\n2,0.75\n", "", &[[1.0, 0.5], [2.0, 0.75]], "1 header");
    check("id,x\n17,5\n", "--index no", &[[17.0, 5.0]], "1 header");
    check("r,a,All\nx,1,1\nAll,1,1\n", "", &[[1.0; 2]; 2], "the totals are read as data");
    check("My run\n\"\"\nx\n7\n", "", &[[7.0]], "1 header");
}

#[test]
fn a_rows_name_may_start_as_a_comment_does() {
    let rows = "% margin,12,15\n# checked twice\nRevenue,100,120\n# 1,2,3\n# of staff,7,9\n";
    let expected = [[12.0, 15.0], [100.0, 120.0], [7.0, 9.0]];
    check(format!("# in euros, 2024\n,q1,q2\n{rows}"), "", &expected, "3 comments");
    check(rows, "", &expected, "2 comments");
    check_refused(",a,b\nx,1,2\n% margin,12%,15%\n", "line 3, column 2");
    check_refused(",a,b\nx,1,2\n#old,3,4\n", "ambiguous: line 3 may be a comment");
    check(",a,b\nx,1,2\n\"#old\",3,4\n", "", &[[1.0, 2.0], [3.0, 4.0]], "1 header");
}

const BODY: [[f32; 3]; 3] = [[1.5, -2.25, 3.0], [4.0, 5.5, 6000.125], [7.0, 8.0, -9.75]];

/// [`BODY`] below `header`, with `labels` before its rows, as pandas saves it.
fn below(header: &str, labels: [&str; 3]) -> String {
    let row = |(label, row): (&str, [f32; 3])| {
        label.to_owned() + &row.map(|x| format!("{x:?}")).join(",")
    };
    format!("{header}\n{}\n", Vec::from_iter(labels.into_iter().zip(BODY).map(row)).join("\n"))
}

#[test]
fn a_first_row_that_is_unlike_the_rest_is_refused() {
    let (unnamed, named) = ([""; 3], ["x,", "y,", "z,"]);
    for (header, labels, flags) in [
        ("1,2,3", unnamed, "--header yes"),
        ("7,30,12", unnamed, "--header yes"),
        ("2019,2021,2024", unnamed, "--header yes"),
        ("city,10,20,40", named, "--header yes"),
        ("city,0.1,0.2,0.3", named, "--header yes"),
        ("a,a,b\n0,1,0", unnamed, "--skip-rows 1 --header yes"),
        ("group,a,a,b\ntrial,0,1,0", named, "--skip-rows 1 --header yes"),
    ] {
        let text = below(header, labels);
        check_refused(&text, flags);
        assert_eq!(read_with(&text, flags).unwrap().values, BODY.as_flattened(), "{text:?}");
    }
    check_refused("region,2019,2020\nnorth,100,120\nsouth,90,95\n", "--header yes");
    check_refused("400,450\n0.25,0.5\n0.75,0.125\n", "--header yes");
}

#[test]
fn further_lines_of_a_header_and_earlier_indexes_are_skipped() {
    for (header, labels, noted) in [
        (",a,a,b\n,0,1,0", ["0,", "1,", "2,"], "1 header, 1 index column, 1 title"),
        (",a,a,b\n,.5,.7,.5\n,1,2,3", ["x,", "y,", "z,"], "2 titles"),
        (",a,a,b\n,p,q,p\ncity,,,", ["x,", "y,", "z,"], "2 titles"),
        (",a,a,b\n,p,q,p\nrun,,,", ["0,", "1,", "2,"], "1 index column"),
        (",Unnamed: 0,a,b,c", ["0,0,", "1,1,", "2,2,"], "2 index columns"),
        ("Unnamed: 0.1,Unnamed: 0,a,b,c", ["0,7,", "1,4,", "2,9,"], "2 index columns"),
    ] {
        check(below(header, labels), "", &BODY, noted);
    }
}

#[test]
fn marks_may_group_thousands() {
    let rows = [[1234.5, 2.5], [3.5, 4000.25]];
    check("1 234,5;2,5\n3,5;4 000,25\n", "", &rows, "commas mark decimals");
    check("1 234.5\t2.5\n3.5\t4 000.25\n", "", &rows, "");
    check("\"1,234.5\",2.5\n3.5,\"4,000.25\"\n", "", &rows, "");
    check("1,5 200,5\n", "", &[[1.5, 200.5]], "commas mark decimals");
    check("1 234,5\n", "", &[[1.0, 234.5]], "`--delimiter semicolon`");
    check_refused("1 234,5\n4 000,5\n", "`--delimiter semicolon`");
    check("1 234,5\n4 000,5\n", "--delimiter semicolon", &[[1234.5], [4000.5]], "mark decimals");
}

#[test]
fn special_and_narrowed_values() {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    check("nan,NaN,inf\n-Inf,+INF,Infinity\n", "", &[[nan, nan, inf], [-inf, inf, inf]], "");
    check("NA,2\n", "", &[[nan, 2.0]], "read 1 cell of `NA` as nan");
    check("0.1,1.000000000000000056e-01\n", "", &[[0.1, 0.1]], "narrowed to float32: 1 value rou");
    check("0.25E+01 0.700-120 -.125+100\n", "", &[[2.5, 0.0, -inf]], "1 too small");
    check("16777217\n", "", &[[16_777_216.0]], "1 value rounded");
    check("1e39,1e-46\n", "", &[[inf, 0.0]], "1 too large and now infinite, 1 too small");
}

#[test]
fn a_later_cell_settles_the_decimal_mark() {
    let many = "1,234\t1.000\n".repeat(2 * SAMPLE_LINES);
    let first_row = |last| read_with(many.clone() + last, "").unwrap().values[..2].to_vec();
    assert_eq!(first_row("1,5\t2\n"), [1.234, 1000.0]);
    assert_eq!(first_row("1.5\t2\n"), [1234.0, 1.0]);
    check("1.234;7.500\n", "", &[[1.234, 7.5]], "`--decimal comma`");
}

#[test]
fn ambiguous_files_name_the_flags_that_settle_them() {
    type Readings<'a> = [(&'a str, &'a [f32]); 2];
    let cases: [(&str, Readings); 8] = [
        ("a,b\n7,8,9\n", [("--index yes", &[8.0, 9.0]), ("--skip-rows 1", &[7.0, 8.0, 9.0])]),
        ("1.234;7\n", [("--decimal point", &[1.234, 7.0]), ("--decimal comma", &[1234.0, 7.0])]),
        ("1,234;7\n", [("--decimal comma", &[1.234, 7.0]), ("--decimal point", &[1234.0, 7.0])]),
        ("\"1,234\",7\n", [("--decimal comma", &[1.234, 7.0]), ("--decimal point", &[1234., 7.])]),
        ("5,05\n", [("--decimal comma", &[5.05]), ("--delimiter comma", &[5.0, 5.0])]),
        ("-0,5\n", [("--decimal comma", &[-0.5]), ("--delimiter comma", &[0.0, 5.0])]),
        ("\"x\"\n7,5\n", [("--decimal comma", &[7.5]), ("--delimiter comma", &[7.0, 5.0])]),
        ("0,1\n5.0,6.0\n", [("--header yes", &[5.0, 6.0]), ("--header no", &[0., 1., 5., 6.])]),
    ];
    for (text, readings) in cases {
        check_refused(text, "ambiguous");
        for (flag, values) in readings {
            check_refused(text, flag);
            assert_eq!(read_with(text, flag).unwrap().values, values, "{text:?} {flag}");
        }
    }
}

#[test]
fn the_flag_that_a_refusal_suggests_works() {
    for (text, flag) in [
        ("x,2020,2021\n1.5,-2,3\n4,5000.5,6\n", "--header yes"),
        ("a,b,c\n-,-,\n1.5,-2,3\n4,5000.5,6\n", "--skip-rows 2"),
        (",0.1,0.2,0.3\n9,1.5,-2,3\n8,4,5000.5,6\n", "--header yes"),
        ("My matrix\n0 1 2\n1.5 -2.0 3.0\n4.0 5000.5 6.0\n", "--header yes"),
        ("2 3\n1.5 -2 3\n4 5000.5 6\n", "--skip-rows 1"),
        ("g,a,a,b\nt,0,1,0\ncity,,,\nx,1.5,-2,3\ny,4,5000.5,6\n", "--skip-rows 3"),
        ("a b c\n0 1.5 -2 3\n1 4 5000.5 6\n", "--index yes"),
        ("1st,1.5,-2,3\n2nd,4,5000.5,6\n", "--index yes"),
    ] {
        check_refused(text, flag);
        assert_eq!(read_with(text, flag).unwrap().values, MATRIX.as_flattened());
    }
    check_refused("1,5\n2\n", "--decimal comma");
    check("1,5\n2\n", "--decimal comma", &[[1.5], [2.0]], "commas mark decimals");
}

#[test]
fn a_faulty_cell_is_never_skipped_as_a_name() {
    for bad in ["", "x", "$5", "5%", "(5)", "5-", "1.2.3.4", "n/a", "#N/A", "#DIV/0!", "TRUE", "５"]
    {
        for delimiter in [",", ";", "\t"] {
            for (row, column) in (0..3).flat_map(|row| (0..3).map(move |column| (row, column))) {
                let mut cells = [["11", "25", "3.5"], ["4", "5", "6"], ["7", "8", "9"]];
                cells[row][column] = bad;
                let text = cells.map(|row| row.join(delimiter)).join("\n");
                check_refused(&text, &format!("line {}, column {}:", row + 1, column + 1));
            }
        }
    }
}

#[test]
fn faults_name_their_place() {
    for (text, expected) in [
        ("", "holds no numbers"),
        ("# only a comment\n\n", "holds no numbers"),
        ("a,b\n", "holds no numbers"),
        ("1,2,3\n4,5\n", "line 2 has 2 cells, but line 1 has 3"),
        ("1 2\n3 4\n\n5 6 7\n", "line 4 has 3 cells, but line 2 has 2"),
        ("a,1\nb,2,3\nc,4,5\n", "line 1 has 2 cells"),
        ("New York 1 2\nParis 3 4\nRome 5 6\n", "line 1"),
        ("a,b,c\n1,2,\n4,5,\n", "line 2, column 3: the cell is empty"),
        ("x\n1.5\n\"\"\n2.5\n", "line 3, column 1: the cell is empty"),
        ("x\nabout 1.5\n2\n", "line 2, column 1: `about 1.5` is not a number"),
        ("x\n\"\"\n2.5\n", "line 2, column 1: the cell is empty"),
        (",2,3\n", "line 1, column 1: the cell is empty"),
        ("1,(2.5)\n", "`(2.5)` is not a number"),
        ("5x\n2\n3\n", "line 1, column 1: `5x` is not a number"),
        ("$1,2\n$3,4\n", "line 1, column 1: `$1` is not a number"),
        ("1,2\nThe end\n3,4\n", "line 2, column 1: `The end` is not a number"),
        (",a,b\nx,,\ny,1,2\n", "line 2, column 2: the cell is empty"),
        (",a,b\nx,1,2\ny,,\n", "line 3, column 2: the cell is empty"),
        (",a,b\nx,n/a,n/a\ny,1,2\n", "line 2, column 2: `n/a` stands for a missing value"),
        ("1\n2\nthree\n", "line 3, column 1"),
        ("a,price\n1,EUR 2.50\n2,EUR 3.50\n", "line 2, column 2"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3, column 1"),
        ("1+2i,3\n", "`1+2i` is complex"),
        ("[[1. 2.]\n [3. 4.]]\n", "line 1"),
        ("1,5;2\n3.5;4\n", "line 2, column 1: `3.5` and `1,5` on line 1 differ in their decimal"),
        ("1,\"2\n3,4\n", "line 1: a quote is never closed"),
        ("1,2\n3,\0", "line 2 holds binary data"),
    ] {
        check_refused(text, expected);
    }
}

#[test]
fn what_is_written_reads_back_exactly() {
    let special = [0.0, 1.0, -0.0, f32::MAX, 7.038531e-26, f32::INFINITY, f32::NAN, 1.234, 1e-45];
    let spread = (0..u32::MAX).step_by(1_000_003).map(f32::from_bits).filter(|x| !x.is_nan());
    let values: Vec<_> = special.into_iter().chain(spread).take(4200).collect();
    for columns in [1, 2, 3, 4200] {
        let mut text = Vec::new();
        write(&mut text, columns, &values, &Progress::hidden()).unwrap();
        let table = read_with(text, "").unwrap();
        assert_eq!(table.shape.sizes(), [4200 / columns, columns]);
        assert!(table.values.iter().map(|x| x.to_bits()).eq(values.iter().map(|x| x.to_bits())));
        assert_eq!(table.notes, [""; 0]);
    }
}
