//! The files of `ecal fit`.

use crate::{Desk, REFERENCE};

const HEADER: &str = "detector,pedestal,rms,adc0,adc1,adc2,adc3,adc4,adc5,adc6,adc7,adc8,adc9";
const ROW: &str = "EB,199.46,1.308,197,198,200,205,446,532,498,427,367,314";

#[test]
fn the_output_has_the_references_columns_and_the_time() {
    let desk = Desk::new();
    desk.write("in.csv", format!("{HEADER}\n"));
    desk.ok("fit in.csv -o out.csv");
    assert_eq!(
        desk.read("out.csv"),
        format!("{},jitter,jitter_error\n", REFERENCE.lines().next().unwrap())
    );
}

#[test]
fn a_spreadsheets_file_gives_the_same_fit_and_keeps_its_other_columns() {
    let desk = Desk::new();
    let plain = &desk.fit(&format!("{HEADER}\n{ROW}"))[0];
    let [header, row] = [HEADER.to_uppercase(), ROW.replace("197", "197.0").to_lowercase()]
        .map(|line| line.replace(',', " ; "));
    let saved = &desk
        .fit(&format!("\u{feff}Run 7\r\n\r\nnote;{header}\r\n;;\r\n\"a,\"\"b\"\"\nc\";{row};\r\n"))
        [0];
    assert_eq!((&saved["amp_0"], &*saved["note"]), (&plain["amp_0"], "a,\"b\"\nc"));
}

#[test]
fn a_formula_in_another_column_comes_out_as_text() {
    let row = &Desk::new().fit(&format!("{HEADER},note,eta\n{ROW},=1+1,-1.5"))[0];
    assert_eq!([&row["note"], &row["eta"]], ["'=1+1", "-1.5"]);
}

#[test]
fn a_bad_row_is_named_by_its_line_and_the_output_is_left_alone() {
    let desk = Desk::new();
    desk.write("out.csv", "earlier results");
    for (row, message) in [
        (ROW.replace("EB", "\x1b[2J"), r#"detector is "\u{1b}[2J", but must be EB or EE"#),
        (
            ROW.replace("532", "4096"),
            r#"adc5 is "4096", but must be a whole number from 0 to 4095"#,
        ),
        (ROW.replace("532", "-1"), r#"adc5 is "-1""#),
        (ROW.replace("532", "5.5"), r#"adc5 is "5.5""#),
        (ROW.replace("1.308", "0"), r#"rms is "0", but must be a number from 0.001"#),
        (ROW.replace("199.46", "NaN"), r#"pedestal is "NaN""#),
        (
            ROW.replace("199.46", "\"199,46\""),
            r#"pedestal is "199,46", but must be a number from 0 to 4095; write it with a decimal point"#,
        ),
        (ROW.replace(",314", ""), "the row ends after 12 cells, before adc9"),
        (format!("{ROW},1"), "14 cells, but the header has 13"),
    ] {
        for newline in ["\n", "\r\n", "\r"] {
            desk.write("in.csv", [HEADER, ROW, "", &row, ROW].join(newline));
            desk.assert_refuses("fit in.csv -o out.csv", &format!("in.csv, line 4: {message}"));
        }
    }
    assert_eq!(desk.read("out.csv"), "earlier results");
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let desk = Desk::new();
    desk.assert_refuses("fit in.csv", "cannot read in.csv");
    for (contents, message) in [
        (Vec::new(), "no header row with a column `detector`"),
        (b"\xff\xfed\0e\0".to_vec(), "is not UTF-8 text"),
        (HEADER.replace("rms", "noise").into(), "has no column `rms`"),
        (format!("{HEADER},ADC 3").into(), "has the column `adc3` twice"),
        (format!("{HEADER},gain5").into(), "has no column `gain0`"),
        (format!("{HEADER},gainId3").into(), "`gain_id3` is not read: gains go in `gain0`"),
    ] {
        desk.write("in.csv", contents);
        desk.assert_refuses("fit in.csv", message);
    }
    desk.write("in.csv", format!("{HEADER}\n{ROW}"));
    desk.assert_refuses("fit in.csv -o ./in.csv", "is the input");
    desk.assert_refuses("fit in.csv -o missing/out.csv", "cannot write to missing/out.csv");
}

#[test]
fn a_quote_that_is_never_closed_does_not_swallow_rows() {
    let desk = Desk::new();
    desk.write("in.csv", format!("{HEADER},note\n{ROW},fine\n{ROW},\"open\n{ROW},lost\n"));
    desk.assert_refuses("fit in.csv", "in.csv, line 3: a quote is never closed");
}
