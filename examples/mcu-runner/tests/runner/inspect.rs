//! `inspect`.

use object::elf::{
    SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE, SHT_INIT_ARRAY, SHT_NOBITS, SHT_PROGBITS,
};
use tickscope_firmware_tests::elf::with_sections;

use crate::{metrics, runner};

#[test]
fn sections_count_by_their_flags() {
    let (variable, code) = (SHF_ALLOC | SHF_WRITE, SHF_ALLOC | SHF_EXECINSTR);
    let elf = with_sections(&[
        (".vector_table", SHT_PROGBITS, SHF_ALLOC, &[0; 1]),
        (".init_array", SHT_INIT_ARRAY, variable, &[0; 2]),
        (".fast_code", SHT_PROGBITS, code, &[0; 4]),
        (".rodata.vectors", SHT_PROGBITS, SHF_ALLOC, &[0; 8]),
        (".data.rel", SHT_PROGBITS, variable, &[0; 16]),
        (".tdata", SHT_PROGBITS, variable | SHF_TLS, &[0; 32]),
        (".sram2", SHT_NOBITS, variable, &[0; 64]),
        (".stack", SHT_NOBITS, variable, &[0; 128]),
        (".text", SHT_PROGBITS, 0, &[0; 256]),
    ]);
    assert_eq!(
        runner(&elf, &["inspect", "input", "--format", "csv"]).passed().stdout,
        "Total ROM,Total RAM,ROM read-only,ROM code,ROM misc,RAM data,RAM zero-init data,MLonMCU ROM\r\n63,112,8,4,51,48,64,2\r\n"
    );
    assert!(runner(&elf, &["inspect", "input"]).stdout.contains("not counted"));
    runner(&elf[..elf.len() - 9], &["inspect", "input"]).failed(2, "cannot inspect input");
    runner("text", &["inspect", "input"]).failed(2, "not an ELF");
}

#[test]
fn mlonmcu_s_own_figure_goes_by_names() {
    let (variable, code) = (SHF_ALLOC | SHF_WRITE, SHF_ALLOC | SHF_EXECINSTR);
    let elf = with_sections(&[
        (".vector_table", SHT_PROGBITS, SHF_ALLOC, &[0; 1]),
        (".text", SHT_PROGBITS, code, &[0; 2]),
        (".rodata", SHT_PROGBITS, SHF_ALLOC, &[0; 4]),
        (".data", SHT_PROGBITS, variable, &[0; 8]),
        (".eh_frame", SHT_PROGBITS, SHF_ALLOC, &[0; 16]),
    ]);
    let found = metrics(&runner(&elf, &["inspect", "input", "--format", "csv"]).passed().stdout);
    assert_eq!([&found["Total ROM"], &found["MLonMCU ROM"]], ["31", "22"]);
}

#[test]
#[ignore = "needs the readelf of tests/firmware/install"]
fn the_full_inspection_adds_readelf_s_and_spells_out_control_characters() {
    let elf =
        with_sections(&[(".text\u{1b}[2J", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, b"code")]);
    let inspect = |more: &[&str]| runner(&elf, &[&["inspect", "input", "--all"], more].concat());
    let text =
        inspect(&["--program", "arm-none-eabi-readelf", "--", "--hex-dump=1"]).passed().stdout;
    assert!(
        ["Total ROM", "ELF Header:", "Section Headers:", "636f6465"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
    assert!(!text.contains('\u{1b}'));
    inspect(&["--program", "no-such-readelf"]).failed(2, "install binutils");
}
