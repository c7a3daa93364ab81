//! Random nests in the spellings that `normalise` looks for, many with something in them that rules the rewrite out.

use super::{Dice, seeds};
use crate::support::{Folder, assert_same, repository};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

const REWRITES: &str = "unsigned_tests flat_loops wraps unit_strides end_tests local_copies temporaries written_out \
    partial_sums accumulators unrolling tiling matrices padding short_loops parity copy_back edges temporaries";
const KINDS: [fn(&mut Dice) -> String; 10] =
    [multiplier, parts, neighbours, sum, tiled, unrolled, copied, edged, flat, window];
const FUNCTIONS: usize = 30;

/// `template` with each `«A¦B¦…»` in it replaced by one of its choices. They may nest.
fn choose(dice: &mut Dice, template: &str) -> String {
    let mut text = template.to_owned();
    while let Some(start) = text.rfind('«') {
        let end = start + text[start..].find('»').unwrap();
        let choices: Vec<String> = text[start + '«'.len_utf8()..end].split('¦').map(str::to_owned).collect();
        text.replace_range(start..end + '»'.len_utf8(), &dice.pick(&choices));
    }
    text
}

fn multiplier(dice: &mut Dice) -> String {
    let other = "«¦¦¦¦a[i][k] *= 0.5;¦a[k][k] += 0.01;¦b[i][k] = a[i][k];¦t *= 0.5;¦b[i][0] -= t * b[k][0];¦if (i > 3) a[i][k] = t;»";
    let store = "«¦a[i][k] = t;¦a[i][k] = t;¦b[i][k] = t;¦a[i][k] = 0;»";
    let template = format!(
        "for (int k = 0; k < n; k++) {{ const double p = «1 / (9 + a[k][k])¦x[k][k]¦a[k][k]»;
         for (int i = «k + 1¦k + 1¦0»; i < n; i++) {{ double t = «0.1 * a[i][k] * p¦0.1 * a[i][k]¦0.1 * x[i][k]»; {other} {store}
         for (int j = «k + 1¦k + 1¦k¦0»; j < n; j++) «a¦a¦b»[i][j] -= t * «a¦a¦x»[k][j]; {store} {other} }} }}"
    );
    choose(dice, &template)
}

fn sum(dice: &mut Dice) -> String {
    let template = "for (int i = 0; i < n; i++) { double row[n]; for (int k = 0; k < n; k++) row[k] = «x¦x¦a»[i][k];
        for (int j = 0; j <«= i¦ n»; j++) { double s = «0¦0¦a[i][j]¦x[i][j]»;
        for (int k = 0; k < «j¦j¦i¦n»; k++) { «¦¦¦if (k == 0) b[i][j] = 0;¦if (k == 1) b[i][j] = 0;»
          «s +=¦s -=¦s -=¦b[i][j] +=» 0.1 * «a[i][k]¦row[k]» * «a[k][j]¦a[j][k]¦b[k][j]»; «¦¦¦if (k == n - 1) b[i][j] *= 0.5;» }
        «¦¦¦b[j][i] = a[i][j];¦a[i][j] *= 0.5;»
        «a[i][j] = s;¦a[i][j] -= s;¦a[i][j] += s;¦a[i][j] = (a[i][j] - s) / 2;¦a[i][j] = s - a[i][j];¦b[i][j] = s * a[j][j];\
        ¦if (i == j) a[i][i] = a[i][i] - s; else a[i][j] = (a[i][j] «-¦-¦+» s) * 0.5;¦if (i != j) a[i][j] = s;¦a[i][0] += s;»
        «¦¦¦b[i][j] = s;» } }";
    choose(dice, template)
}

fn parts(dice: &mut Dice) -> String {
    let template = "«for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) { double s = 0, r = «0¦0¦1»; int k = 0;
          for (; k + 1 < n; k += 2) «s += x[i][k] * x[k][j], r «+=¦+=¦-=» x[i][k + 1] * x[k + 1][j];¦s += x[i][k] * x[k][j] + x[i][k + 1] * x[k + «1¦1¦2»][j];»
          for (; k < n; k++) s += x[i][k] * x[k][j];
          a[i][j] = «s + r¦r + s + a[i][j]¦s - r¦s + r * 2¦(s + r) * r»; }\
        ¦for (int i = 0; i < n; i++) for (int j = 0; j < «i¦n»; j++) { double s = 0;
          for (int k = 0; k < j; k++) s «+=¦-=» 0.1 * a[i][k] * a[k][j];
          «a[i][j] «+=¦-=» s;¦if (i > j + 1) a[i][j] -= s; else a[i][j] = 0.5 * (a[i][j] «-¦+» s);¦a[i][j] = (a[i][j] - s) * «0.5¦s¦a[i][j]»;» }»";
    choose(dice, template)
}

fn neighbours(dice: &mut Dice) -> String {
    let template = "for (int t = 0; t < steps; t++) { for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) { double s = 0;
        for (int p = -1; p <= «0¦1»; p++) for (int q = «0¦p»; q <= 1; q++)
          «if (i + p >= 0 && j + q < m && j + q >= 0) s «+=¦-=» a[i + p][j + q];¦if (p || q) s += a[(i + p + n) % n][j];\
          ¦{ const double d = a[i + p + 1][j] - a[i][j]; s «+=¦= 0.5 * s +» d * d * q; }»
        b[i][j] = 0.1 * s; } for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] «=¦=¦+=» b[i][j]; }";
    choose(dice, template)
}

/// A statement in which `I`, `J` and `K` stand for the counters.
fn update(dice: &mut Dice) -> String {
    let template = "«a[I][J] += 0.1 * «x¦x¦a»[I][K] * «x¦x¦b¦a»[K][J];¦a[I][J] = 0.5 * a[«I¦I + 1¦J»][«J¦J + 1¦K»] + x[K][J];\
        ¦{ double t = x[I][K] - a[I][J]; b[I][J] += 0.1 * t * t; }»";
    choose(dice, template)
}

fn tiled(dice: &mut Dice) -> String {
    let (mut tiles, mut points, mut body) = (Vec::new(), Vec::new(), update(dice));
    for (name, letter) in [("i", "I"), ("j", "J"), ("k", "K")] {
        let (start, size, form) = (dice.pick(&[0, 0, 1]), dice.pick(&[4, 5]), dice.pick(&[0, 1, 1, 2, 3]));
        let point = match form {
            0 => format!("for (int {name} = {start}; {name} < n; {name}++)"),
            1 => format!(
                "for (int {name} = {name}0; {name} < n && {name} < {name}0 + {size} + {}; {name}++)",
                dice.pick(&[0, 0, 0, 1, -1])
            ),
            2 => format!("for (int {name} = 0; {name} < {size}; {name}++)"),
            _ => format!("for (int {name} = 0; {name} < {size} && {name}0 + {name} < n; {name}++)"),
        };
        points.insert(dice.pick(&[0, points.len()]), point);
        if form > 0 {
            let tile = format!("for (int {name}0 = {start}; {name}0 < n; {name}0 += {size})");
            tiles.insert(dice.pick(&[0, tiles.len()]), tile);
        }
        body = body.replace(letter, &if form > 1 { format!("{name}0 + {name}") } else { name.to_owned() });
    }
    format!("{} {} {body}", tiles.join("\n"), points.join("\n"))
}

fn unrolled(dice: &mut Dice) -> String {
    let (body, order) = (update(dice), dice.pick(&[["I", "J", "K"], ["K", "I", "J"], ["I", "K", "J"]]));
    let at = dice.pick(&[0, 1, 2]);
    let header = |name: &&str| format!("for (int {name} = 0; {name} < n; {name}++) ");
    let (outer, inner): (String, String) =
        (order[..at].iter().map(header).collect(), order[at + 1..].iter().map(header).collect());
    let copy = |value: &str| body.replace(order[at], value);
    let offsets: &[i32] = dice.pick(&[&[0, 1][..], &[0, 1], &[0, 1, 2], &[1, 0], &[0, 2]]);
    let (copies, count): (String, _) =
        (offsets.iter().map(|offset| copy(&format!("u + {offset}"))).collect(), offsets.len());
    let template = format!(
        "{outer} {{ int u = «0¦0¦1»; for (; u + {count} <= n; u += {count}) {inner} {{ {copies} }}
         «¦for («¦¦¦u = 0¦u++»; u < n; u++) {inner} {rest}¦for (; u < n; u++) {inner} {rest}» }}",
        rest = copy("u")
    );
    choose(dice, &template)
}

fn copied(dice: &mut Dice) -> String {
    let inside = "for (int i = 1; i < n - 1; i++) for (int j = 1; j < m; j++)";
    let whole = choose(dice, &format!("«{inside}¦{inside}¦for (int i = 0; i < n; i++) for (int j = 0; j <= m; j++)»"));
    let sweep = format!(
        "{inside} b[i][j] «=¦=¦=¦+=» 0.3 * (a[i - 1][j] + a[i][j + 1]) «¦¦¦+ 0.01 * t¦- 0.2 * c[i][j]¦- 0.2 * c[i + 1][j]¦+ 0.1 * b[i][j - 1]»;"
    );
    let copy = format!(
        "{whole} «a[i][j] = b[i][j];¦a[i][j] = b[i][j];¦c[i][j] = a[i][j], a[i][j] = b[i][j];¦c[0][0] += b[i][j] - a[i][j], a[i][j] = b[i][j];»"
    );
    let edge = "«¦¦¦for (int j = 0; j <= m; j++) «a¦b»[«0¦0¦1»][j] = 0.5 * «a¦b»[2][j];»";
    let template = format!(
        "for (int t = «0¦1»; t < steps; t++) {{ {edge} «{sweep} {edge} {copy}¦{sweep} {copy}¦{copy} {sweep}\
         ¦{sweep} double (*old)[ROW] = a; «a = b, b = old;¦a = b, b = c, c = old;»» }}"
    );
    choose(dice, &template)
}

fn edged(dice: &mut Dice) -> String {
    let mut near = |name: &str, size: &str| {
        let forms = "«@¦@ > 0 ? @ - 1 : 0¦@ + 2 < # ? @ + 2 : # - 1¦(@ + 1) % #¦(@ + 1 + #) % #¦((@ - 2) % # + #) % #¦@ == 0 ? # - 1 : @ - 1»";
        choose(dice, forms).replace('@', name).replace('#', size)
    };
    let (row, column) = (near("i", "n"), near("j", "m"));
    let template = format!(
        "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {{ double s = «x¦a»[{row}][{column}];
         «¦if (j > 1) s += a[i][j - 2];¦if ((unsigned)(j - 1) < (unsigned)(«m¦n - 3») ) s -= x[i][j];¦if (i == n - 1 || j == 0) s = 1;»
         «a¦b»[i][j] = «0.5 * s¦i < 2 ? 0.25 * s : 0.5 * s»; }}"
    );
    choose(dice, &template)
}

fn flat(dice: &mut Dice) -> String {
    let template = "«for (int at = 0; at < n * m; at++) { const int i = at / m, j = «at % m¦at - i * m¦at % n», k = 1;\
        ¦for (int at = «0¦0¦1»; at < steps * n * m; at++) { const int k = at / (n * m), i = «at / m % n¦at % (n * m) / m», j = at % m;\
        ¦for (int at = 0; at < 48; at++) { const int i = at / 16, j = at % 16, k = n;»
        «¦if (j > 0)» «f[at]¦a[i][j]» += x[i][k] * «x[k][j]¦x[j][i]»; }";
    choose(dice, template)
}

fn window(dice: &mut Dice) -> String {
    let template = "for (int o = 0; o < m; o++) for (int i = 0; i < n; i++) «{ double s = «0¦x[0][o]»;
        for (int c = 0; c < steps; c++) for (int r = 0; r < «3¦m»; r++) { const int at = i «¦* stride» + r - «1¦2»;
          «if (at >= 0 && at < n) s += x[o][r] * «x¦x¦a»[c][at];¦s -= (at < «0¦1» ? «0¦0¦1» : x[c][at]) * x[r][o];» }
        «a¦b»[o][i] «=¦+=» s; }\
        ¦for (int c = 0; c < steps; c++) a[o][i] += x[o][c] * x[c][i] + x[o][c + 1] * x[c][i + 1] + x[o][c + 2] * x[c][i + «2¦2¦3»];»";
    choose(dice, template)
}

fn program(seed: u64) -> String {
    let dice = &mut Dice(ChaCha8Rng::seed_from_u64(seed));
    let (mut text, mut calls) = ("#define ROW (n + m + 24)\n".to_owned(), String::new());
    for (number, kind) in KINDS.iter().cycle().take(FUNCTIONS).enumerate() {
        let parameters = "int n, int m, int steps, int stride, double (*a)[ROW], double (*b)[ROW], double (*c)[ROW], double (*x)[ROW], double *f";
        text += &format!("void kernel{number}({parameters}) {{\n#pragma scop\n{}\n#pragma endscop\n}}\n", kind(dice));
        calls += &format!("RUN(kernel{number});\n");
    }
    // A weighted sum of each array stands for its many elements.
    text + &format!(
        "#include \"{}\"
        static double all[5][2000];
        static void fill(void) {{ for (int at = 0; at < 10000; at++) all[at / 2000][at % 2000] = draw() - 0.5; }}
        static void show(void) {{
          for (int array = 0; array < 5; array++) {{
            double sum = 0;
            for (int at = 0; at < 2000; at++) sum += all[array][at] * draw();
            OBSERVE(sum);
          }}
        }}
        #define RUN(kernel) fill(), kernel(n, m, steps, 1 + turn % 3 / 2, (void *)all[0], (void *)all[1], (void *)all[2], (void *)all[3], all[4]), show()
        int main(void) {{
          for (int turn = 0; turn < 24; turn++) {{
            const int n = (int[]){{0, 1, 2, 3, 4, 7, 10, 11}}[turn % 8], m = (int[]){{5, 1, 2, 8, 3, 0, 9}}[turn % 7], steps = turn * 3 % 5 + turn / 12;
            {calls}
          }}
        }}\n",
        repository("tests/observe.h").display()
    )
}

/// Returns the rewrites that found nothing to change.
fn check_program(seed: u64) -> Vec<&'static str> {
    let folder = Folder::with(&[("nests.c", &program(seed))]);
    let (mut rewrites, mut idle): (Vec<&str>, _) = (REWRITES.split_whitespace().collect(), Vec::new());
    loop {
        folder.write("recipe.yaml", format!("recipe: [normalise: [{}]]", rewrites.join(", ")));
        let (status, _, said) = folder.start("tune apply nests.c --recipe recipe.yaml -o out.c").finish();
        if status == Some(0) {
            break;
        }
        let is_idle = |name: &&mut &str| said.contains(&format!("\"{name}\" finds nothing"));
        let before = idle.len();
        idle.extend(rewrites.extract_if(.., |name| is_idle(&name)));
        assert!(idle.len() > before, "seed {seed}: {said}\n{}", program(seed));
    }
    let ((wanted, _), (got, [transformed, fallen_back])) = (folder.observe("nests.c", ""), folder.observe("out.c", ""));
    for (at, (wanted, got)) in wanted.chunks(5).zip(got.chunks(5)).enumerate() {
        let number = at % FUNCTIONS;
        let text = folder.read("nests.c").split("void kernel").nth(number + 1).unwrap().to_owned();
        assert_same(wanted, got, &format!("seed {seed}, turn {}, kernel{text}", at / FUNCTIONS));
    }
    assert!(
        wanted.len() == got.len() && transformed > 4 * fallen_back,
        "{transformed} calls, and {fallen_back} others"
    );
    idle
}

#[test]
fn normal_forms_keep_the_results_of_random_spellings() {
    for seed in seeds(0..1) {
        let idle = check_program(seed);
        println!("seed {seed} has no use for {idle:?}");
        assert!(idle.len() < 10, "{idle:?}");
    }
}
