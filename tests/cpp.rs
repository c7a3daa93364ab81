//! C++: exports compute what the original does and add no warning, and what is not understood is named.

use crate::support::{Folder, assert_same, observations, repository};

const FLAGS: &str = "-std=c++20 -fopenmp -march=native -iquote tests/cpp";
const PLAN: (&str, &str) = ("plan.yaml", "recipe: [plan: {}]");

/// What a program prints, and how often it ran tuned code and fell back. Its build must raise no warning.
fn observe(folder: &Folder, compiler: &str, source: &str, flags: &str) -> (Vec<String>, [usize; 2]) {
    let trace = "'-DLOOPSMITH_TRACE(tuned)=__builtin_printf(tuned ? \"tuned\\n\" : \"fallback\\n\")'";
    let strict = "-Wall -Wextra -Werror -Wno-unknown-pragmas";
    folder.run(&format!("{compiler} {FLAGS} {strict} {trace} {flags} {source} -o program"));
    observations(&folder.run("./program"))
}

/// Exports a file of `tests/cpp`, and returns those counts for a build of the export with each of `builds`.
fn counts<const N: usize>(name: &str, compiler: &str, builds: [&str; N]) -> [[usize; 2]; N] {
    let (folder, source) = (Folder::with(&[PLAN]), format!("tests/cpp/{name}.cpp"));
    folder.run(&format!("tune apply {source} --recipe plan.yaml --cc {compiler} --cflags=-std=c++20 -o out.cpp"));
    folder.run(&format!("clang++ {FLAGS} -fsyntax-only -Wall -Wextra -Werror out.cpp"));
    builds.map(|flags| {
        let (got, counts) = observe(&folder, "g++", "out.cpp", flags);
        assert_same(&observe(&folder, "g++", &source, flags).0, &got, name);
        counts
    })
}

#[test]
fn references_and_constants_keep_their_meaning_in_any_build() {
    // One call has a reference into the array that it changes.
    assert_eq!(counts("plain", "g++", ["-DWIDTH=31", "-DREAL=float"]), [[4, 1], [1, 4]]);
}

#[test]
fn containers_and_classes_are_reached_through_their_accessors() {
    // One call has rows of different lengths, and the type of a private field is a macro.
    assert_eq!(counts("containers", "g++", ["-fsanitize=address", "-DINDEX=long"]), [[4, 1], [2, 3]]);
}

#[test]
fn an_export_is_right_with_the_other_standard_library() {
    let (folder, source) = (Folder::with(&[PLAN]), "tests/cpp/containers.cpp");
    folder.run(&format!("tune apply {source} --recipe plan.yaml --cflags=-std=c++20 -o out.cpp"));
    let [(wanted, _), (got, [tuned, _])] =
        [source, "out.cpp"].map(|file| observe(&folder, "clang++", file, "-stdlib=libc++"));
    assert_same(&wanted, &got, "with libc++");
    assert_eq!(tuned, 4);
}

#[test]
fn each_instance_of_a_template_runs_its_own_code_or_the_original() {
    // The instance for a deque has no region, and the length of an array in another follows a macro.
    assert_eq!(counts("templates", "clang++", ["", "-DTAPS=4"]), [[7, 1], [5, 3]]);
}

#[test]
fn a_time_loop_that_swaps_vectors_is_one_region() {
    // Vectors of different sizes fall back, and so does a reference to a pointer or a vector that is swapped.
    assert_eq!(counts("swaps", "g++", [""]), [[7, 3]]);
}

#[test]
fn explicit_instances_are_regions() {
    let source = "namespace blas {\n\
        template <class T, int Step> T *add(int n, T *x) { for (int i = 0; i < n; i++) x[i] += Step; return x; }\n\
        template <class T> void clear(int n, T *x) { for (int i = 0; i < n; i++) x[i] = 0; }\n}\n\
        template float *blas::add<float, 2>(int, float *);\ntemplate void blas::clear(int, short *);\n\
        template <class T> class Grid { int n; T *at; void halve() const; };\n\
        template <class T> void Grid<T>::halve() const { for (int i = 0; i < n; i++) at[i] /= 2; }\n\
        template class Grid<double>;\n";
    let folder = Folder::with(&[("library.cpp", source)]);
    assert!(folder.check("library.cpp --cflags=-std=c++11 --size n=50 --target cpu --trials 1") > 0);
    assert_eq!(folder.summary("checked")["sizes"].as_object().unwrap().len(), 3);
    folder.run("g++ -std=c++11 -fsyntax-only -fopenmp -Wall -Wextra -Werror checked/best.cpp");
    folder.run("clang++ -std=c++11 -fsyntax-only -fopenmp -Wall -Wextra -Werror checked/best.cpp");
}

#[test]
fn what_is_not_understood_rules_its_loop_out_by_name() {
    let path = "tests/cpp/left_alone.cpp";
    let report: serde_json::Value =
        serde_json::from_str(&Folder::with(&[]).run(&format!("tune inspect {path} --json --cflags=-std=c++17")))
            .unwrap();
    let (source, notes) = (std::fs::read_to_string(repository(path)).unwrap(), report["notes"].as_array().unwrap());
    for (line, number) in source.lines().zip(1..) {
        let Some((_, wanted)) = line.split_once("  // ") else { continue };
        let note = notes.iter().filter_map(|it| it.as_str()).find(|it| it.starts_with(&format!("{path}:{number}: ")));
        assert!(note.is_some_and(|it| it.contains(wanted)), "line {number} has {note:?}");
    }
    assert_eq!(report["regions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_syntax_error_is_refused_in_the_words_of_the_compiler() {
    let folder = Folder::with(&[(
        "broken.cpp",
        "template void f(;\nnamespace { void g(int n) { for (int i = 0; i < n; i++) {\n",
    )]);
    folder.fails("tune inspect broken.cpp", 2, &["broken.cpp:1:", "error: "]);
}

#[test]
fn a_search_takes_its_inputs_from_main_and_exports_cpp() {
    let source = "#include <cmath>\n#include <vector>\n#include \"show.h\"\n\
        static void scale(int n, double *a, const double &by) { for (int i = 0; i < n; i++) a[i] *= std::exp(by * a[i]); }\n\
        struct Rod {\n  std::vector<double> heat = std::vector<double>(5000), next = heat;\n  \
        void step() { for (std::size_t i = 1; i + 1 < heat.size(); i++) next[i] = heat[i - 1] + heat[i + 1]; }\n};\n\
        int main() { Rod rod; draw_all(rod.heat); rod.step(); scale(5000, rod.next.data(), 2); show_all(rod.next); }\n";
    let folder = Folder::with(&[("rod.cpp", source), ("only.c", "int new;\n")]);
    assert!(folder.check("rod.cpp only.c -Itests/cpp --target cpu --trials 1") > 0);
    // Only the member function is compared with a translation.
    assert!(folder.read("checked/summary.json").contains("rod.cpp:7: these loops cannot be compiled apart"));
    assert_eq!(folder.run("tune export checked --format cpp"), folder.read("checked/best.cpp"));
    let (got, counts) = observe(&folder, "g++", "checked/best.cpp", "");
    assert_same(&observe(&folder, "g++", "rod.cpp", "").0, &got, "the export");
    assert_eq!(counts, [2, 0]);
}
