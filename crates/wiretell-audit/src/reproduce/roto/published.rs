//! The RoTO paper's figures (arXiv 2508.12852v1).

/// Its defenses, with our SPEC for each.
pub const DEFENSES: [(&str, &str); 5] = [
    ("Proto", "proto"),
    ("SecureNT", "securent"),
    ("AntiTomo", "antitomo"),
    ("ChameleonNet", "chameleonnet"),
    ("RoTO", "roto"),
];
/// Its attacks likewise.
pub const ATTACKS: [(&str, &str); 4] =
    [("RNJ", "rnj"), ("MLE", "mle"), ("NeuTomography", "neutomography"), ("DeepNT", "deepnt")];

/// For each defense and attack: tree edit similarity, structural similarity and link distance, in thousandths.
pub type Table = [[[u16; 3]; 4]; 5];

pub const TABLE_III: Table = [
    [[652, 743, 264], [662, 750, 231], [718, 741, 271], [654, 743, 261]],
    [[653, 728, 332], [651, 736, 292], [683, 739, 281], [650, 725, 344]],
    [[648, 731, 317], [658, 736, 293], [671, 735, 299], [652, 733, 309]],
    [[633, 725, 343], [648, 743, 264], [677, 725, 346], [623, 721, 357]],
    [[619, 718, 377], [625, 725, 344], [653, 724, 349], [621, 714, 396]],
];

pub const TABLE_IV: Table = [
    [[648, 736, 293], [669, 747, 267], [698, 782, 311], [687, 776, 314]],
    [[642, 732, 331], [663, 732, 314], [694, 780, 317], [679, 773, 322]],
    [[631, 733, 309], [660, 741, 272], [696, 770, 325], [676, 772, 330]],
    [[647, 729, 328], [643, 721, 361], [689, 768, 334], [672, 770, 338]],
    [[608, 727, 336], [639, 719, 363], [667, 763, 355], [668, 769, 350]],
];

/// The ablations on Gabriel 25, with our SPEC for each. The last is ours.
pub const TABLE_V: [(&str, &str, &[u16]); 5] = [
    ("RoTO (Full)", "roto", &[627, 721, 365]),
    ("w/o GNN (MLP)", "roto:generator=mlp", &[658, 742, 331]),
    ("w/o Sampling", "roto:sampling=no", &[639, 730, 347]),
    ("w/o Adv Training", "roto:adversarial=no", &[661, 751, 312]),
    ("free parameters", "roto:generator=free", &[]),
];

/// What the text says of a sweep on Gabriel 25: the defense, the attack, the column and the value.
pub type Quoted = (&'static str, &'static str, &'static str, f64);

pub const FIGURE_5: &[Quoted] = &[
    ("RoTO", "RNJ", "noise_0", 0.39),
    ("RoTO", "RNJ", "noise_0.2", 0.35),
    ("ChameleonNet", "RNJ", "noise_0", 0.345),
    ("ChameleonNet", "RNJ", "noise_0.2", 0.25),
    ("Proto", "RNJ", "noise_0", 0.29),
    ("Proto", "RNJ", "noise_0.2", 0.20),
    ("RoTO", "MLE", "noise_0", 0.35),
    ("RoTO", "MLE", "noise_0.2", 0.29),
    ("RoTO", "MLE", "mean", 0.32),
    ("RoTO", "NeuTomography", "mean", 0.36),
    ("ChameleonNet", "NeuTomography", "mean", 0.35),
    ("Proto", "NeuTomography", "mean", 0.26),
    ("RoTO", "DeepNT", "mean", 0.42),
    ("ChameleonNet", "DeepNT", "mean", 0.36),
    ("Proto", "DeepNT", "mean", 0.25),
];

pub const FIGURE_6: &[Quoted] = &[
    ("RoTO", "RNJ", "mean", 0.715),
    ("RoTO", "MLE", "mean", 0.735),
    ("RoTO", "NeuTomography", "mean", 0.725),
    ("RoTO", "DeepNT", "mean", 0.71),
];

pub const FIGURE_7: &str = "Of Figure 7 the paper's text gives only ranges for RoTO. Structural similarity goes down to 0.68 at a concealment over 0.8 under RNJ. It is 0.68 to 0.77 at 0.25 to 0.85 under MLE, 0.69 to 0.75 at 0.2 to 0.9 under NeuTomography, and 0.71 to 0.75 at up to 0.95 under DeepNT.";
