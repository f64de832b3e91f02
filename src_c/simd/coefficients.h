/* Written by generate_coefficients.py. */
#pragma once

enum { SERIES_TERMS = 48, ERFCX_PIVOT = 4 };

#define TAIL_PIVOT 2.5

/* They sum to log 2. */
static const double LN2_PIECES[] = {
    0x1.62e42ff000000p-1, -0x1.718432a1b0e26p-35,
};

/* They sum to pi/2. */
static const double HALF_PI_PIECES[] = {
    0x1.921fb54400000p+0, 0x1.0b4611a600000p-34, 0x1.3198a2e037073p-69,
};

/* (exp(r) - 1 - r)/r^2. Highest power first; error 1e-16. */
static const double EXP_POLYNOMIAL[] = {
    0x1.af38a9b0ec855p-26, 0x1.289185613a3d6p-22, 0x1.71de0dae63bb3p-19, 0x1.a019b90d2ae7ap-16,
    0x1.a01a01a7c41d5p-13, 0x1.6c16c1788bd90p-10, 0x1.11111111109b3p-7, 0x1.5555555553d63p-5,
    0x1.5555555555556p-3, 0x1.0000000000001p-1,
};

/* The same on 1/16 of the range. Highest power first; error 6e-14. */
static const double SHORT_EXP_POLYNOMIAL[] = {
    0x1.6c17bb5ebddb4p-10, 0x1.11120b03cd855p-7, 0x1.555555551946fp-5, 0x1.55555554dd388p-3,
    0x1.0000000000000p-1,
};

/* The first for floats. Highest power first; error 6e-08. */
static const double SINGLE_EXP_POLYNOMIAL[] = {
    0x1.6d11093a17fd8p-10, 0x1.120b6e42d2112p-7, 0x1.5555192d5f5dep-5, 0x1.5554dcf88fd17p-3,
    0x1.0000000000000p-1,
};

/* 2^(j/16). */
static const double EXP_TABLE[] = {
    0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
    0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0,
    0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f090p+0,
    0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0,
};

/* Its relative rounding error. */
static const double EXP_TABLE_TAIL[] = {
    0x0.0p+0, 0x1.79aa65d837b6dp-54, -0x1.01b15eaa59348p-55, 0x1.68efde3a8a894p-54,
    0x1.34d754db0abb6p-55, 0x1.59f48a72a4c6dp-55, 0x1.690cebb7aafb0p-56, 0x1.063e1e21c5409p-54,
    -0x1.3b3efbf5e2228p-54, -0x1.b32dcb94da51dp-56, 0x1.db72fc1f0eab4p-55, 0x1.1affc2b91ce27p-56,
    0x1.c1a7792cb3387p-55, 0x1.36eae30af0cb3p-56, 0x1.4a385a63d07a7p-56, -0x1.ff7128fd391f0p-55,
};

/* (atanh(s) - s)/s^3 in s^2. Highest power first; error 2e-16. */
static const double ATANH_POLYNOMIAL[] = {
    0x1.2b6776a1bf0b9p-4, 0x1.39fd25d62ab23p-4, 0x1.7462be245eae3p-4, 0x1.c71c62c42db89p-4,
    0x1.2492492e0b70cp-3, 0x1.99999999951f5p-3, 0x1.5555555555558p-2,
};

/* (sin(r) - r)/r^3 in r^2. Highest power first; error 2e-17. */
static const double SIN_POLYNOMIAL[] = {
    0x1.5e0af186af739p-33, -0x1.ae600a926c89ap-26, 0x1.71de37961e4c6p-19, -0x1.a01a019e8357dp-13,
    0x1.1111111110bb1p-7, -0x1.5555555555555p-3,
};

/* (cos(r) - 1)/r^2 in r^2. Highest power first; error 2e-19. */
static const double COS_POLYNOMIAL[] = {
    -0x1.8ff9a50ab914fp-37, 0x1.1eea7ed58e4c6p-29, -0x1.27e4f8e43de29p-22, 0x1.a01a019de0bd9p-16,
    -0x1.6c16c16c15d75p-10, 0x1.5555555555551p-5, -0x1.0000000000000p-1,
};

/* (sin(pi r)/(pi r) - 1)/r^2 in r^2. Highest power first; error 3e-18. */
static const double SINC_PI_POLYNOMIAL[] = {
    0x1.080d6f89e0a7bp-22, -0x1.d3f28cd7ed530p-18, 0x1.3746c57917ca7p-13, -0x1.33816a0620ac5p-9,
    0x1.ac6805cdf308ap-6, -0x1.86a8e4720c749p-3, 0x1.9f9cb402bc45dp-1, -0x1.a51a6625307d3p+0,
};

/* (cos(pi r) - 1)/r^2 in r^2. Highest power first; error 6e-17. */
static const double COS_PI_POLYNOMIAL[] = {
    0x1.179a329ef4140p-18, -0x1.b6a6feabe52e9p-14, 0x1.f9d2c1f3b2167p-10, -0x1.a6d1f12b0bef2p-6,
    0x1.e1f5068620bcbp-3, -0x1.55d3c7e3c9051p+0, 0x1.03c1f081b5a9fp+2, -0x1.3bd3cc9be45dep+2,
};

/* erfcx(x)/s in 2s - 1. Highest power first; error 1e-17. */
static const double ERFCX_POLYNOMIAL[] = {
    0x1.5831937a73049p-32, -0x1.230f6898e4e9dp-34, -0x1.0aaac10d13b3ep-28, -0x1.c7013539e2b0fp-33,
    0x1.0863c7100ba42p-25, 0x1.465243a7365d4p-26, -0x1.c55b286e3be6bp-23, -0x1.7e825194f4a11p-22,
    0x1.3af1e0e875805p-20, 0x1.3c7172882f272p-18, -0x1.e7d2769787028p-21, -0x1.72cdcd54457afp-15,
    -0x1.dd2851b4881ebp-14, 0x1.269b5725f7d5cp-14, 0x1.908f4744199c2p-10, 0x1.b00c0529103c5p-8,
    0x1.38dbd2c8b66e1p-6, 0x1.645fd8a4c4b15p-5, 0x1.52cac2371082dp-4, 0x1.14eacb1ad01e2p-3,
    0x1.8be202d26c6fcp-3, 0x1.f3fe31ecb49c3p-3, 0x1.18932bf08e154p-2,
};

/* erfcx(x)/s in s = 1/(1 + x/TAIL_PIVOT). Highest power first; erfc's error 9e-17. */
static const double TAIL_POLYNOMIAL[] = {
    0x1.47030fad99064p-8, -0x1.94f6da15c253dp-5, 0x1.b0aa0744e8bbbp-3, -0x1.f5b8bb31751bcp-2,
    0x1.355c93880522bp-1, -0x1.a12d28e2c9aa3p-3, -0x1.f25138562cb17p-2, 0x1.9d86579542072p-1,
    -0x1.6a2f1535bc407p-1, 0x1.f13febabb8d35p-2, -0x1.786535b766d20p-5, 0x1.be9b4ceccedfdp-3,
    0x1.978f420411516p-3, 0x1.d026b84850524p-3, 0x1.ce157df4343a9p-3,
};

/* erfcx(x)/s in s = 1/(1 + x/TAIL_PIVOT). Highest power first; erfc's error 3e-08. */
static const double SINGLE_TAIL_POLYNOMIAL[] = {
    -0x1.9b7ec1692356dp-3, 0x1.6c80035d044d6p-1, -0x1.807ca399545a2p-2, 0x1.e358e6bab22d3p-2,
    0x1.484b0e6d87112p-3, 0x1.db7b1b28b38cap-3,
};

/* Entry j: the largest |y| that j + 1 terms serve. */
static const double SERIES_RADIUS[] = {
    0x1.a4d1b2a300000p-26, 0x1.5b0d7338b0a80p-12, 0x1.245177b35e780p-7, 0x1.95dd5f4fba368p-5,
    0x1.28343d3267ec3p-3, 0x1.37ac06a9cf58ep-2, 0x1.0f320427ee219p-1, 0x1.a26c488b7ce39p-1,
    0x1.299d5d8cd6644p+0, 0x1.8fb78c302f356p+0, 0x1.0148514b8c18fp+1, 0x1.40a848a8b2f75p+1,
    0x1.8597f9ed62d81p+1, 0x1.cfb91ee07d4c7p+1, 0x1.0f59549af3b70p+2, 0x1.3918c79cb8c0ep+2,
    0x1.64f4b12eb0e5dp+2, 0x1.92ca2e35efdaap+2, 0x1.c279834f5c27bp+2, 0x1.f3e5d87935bd1p+2,
    0x1.137a778e25c3ep+3, 0x1.2dc76da1dbda4p+3, 0x1.48cee19d1376ep+3, 0x1.6486d31a1ed36p+3,
    0x1.80e614d9e794cp+3, 0x1.9de4367fdbb6ep+3, 0x1.bb7970fecefc0p+3, 0x1.d99e9561ba23ep+3,
    0x1.f84cfda34084ep+3, 0x1.0bbf3fa7dc9cdp+4, 0x1.1b96afdb03995p+4, 0x1.2baa24b9b290ap+4,
    0x1.3bf72196a5541p+4, 0x1.4c7b53a95a3b0p+4, 0x1.5d348e61b6d99p+4, 0x1.6e20c820490ecp+4,
    0x1.7f3e1746b98c6p+4, 0x1.908aaf95b6203p+4, 0x1.a204dfcf0cd13p+4, 0x1.b3ab0f93ee3a2p+4,
    0x1.c57bbd785d402p+4, 0x1.d7757d45bb20dp+4, 0x1.e996f667269b8p+4, 0x1.fbdee27b10a90p+4,
    0x1.07260602fe7d4p+5, 0x1.106ea6a171f15p+5, 0x1.19c8c7870cad1p+5, 0x1.2333e3f3fe0ebp+5,
};

/* 1/(2j)! */
static const double INVERSE_EVEN_FACTORIAL[] = {
    0x1.0000000000000p+0, 0x1.0000000000000p-1, 0x1.5555555555555p-5, 0x1.6c16c16c16c17p-10,
    0x1.a01a01a01a01ap-16, 0x1.27e4fb7789f5cp-22, 0x1.1eed8eff8d898p-29, 0x1.93974a8c07c9dp-37,
    0x1.ae7f3e733b81fp-45, 0x1.6827863b97d97p-53, 0x1.e542ba4020225p-62, 0x1.0ce396db7f853p-70,
    0x1.f2cf01972f578p-80, 0x1.88e85fc6a4e5ap-89, 0x1.0a18a2635085dp-98, 0x1.3932c5047d60ep-108,
    0x1.434d2e783f5bcp-118, 0x1.2710231c0fd7ap-128, 0x1.df983290c2ca9p-139, 0x1.5d4acb9c0c3abp-149,
    0x1.ca8ed42a12ae3p-160, 0x1.10af527530de8p-170, 0x1.272b1b03fec6ap-181, 0x1.240804f659510p-192,
    0x1.091b406b6ff26p-203, 0x1.bb36f6e12cd78p-215, 0x1.56457989358c9p-226, 0x1.e9d8f6ed83eaap-238,
    0x1.45b77f9e98e12p-249, 0x1.938cc661b03f6p-261, 0x1.d2eeac43e7fcfp-273, 0x1.f9b3059128bc7p-285,
    0x1.00dcf6a320e1cp-296, 0x1.ea7ead50ce01ap-309, 0x1.b8f8bdfae136cp-321, 0x1.75f56494ba532p-333,
    0x1.2ba2917dfaa6cp-345, 0x1.c6639f500ea2dp-358, 0x1.4685bf3115d5dp-370, 0x1.bd5dda94f5a18p-383,
    0x1.20a485e2cf273p-395, 0x1.64005631debbep-408, 0x1.a24be3711628bp-421, 0x1.d4c44522a0927p-434,
    0x1.f595d2ab567b0p-447, 0x1.007db446ff080p-459, 0x1.f5f3ec7bc5d72p-473, 0x1.d65f64e59b771p-486,
};

/* 1/(2j + 1) */
static const double INVERSE_ODD[] = {
    0x1.0000000000000p+0, 0x1.5555555555555p-2, 0x1.999999999999ap-3, 0x1.2492492492492p-3,
    0x1.c71c71c71c71cp-4, 0x1.745d1745d1746p-4, 0x1.3b13b13b13b14p-4, 0x1.1111111111111p-4,
    0x1.e1e1e1e1e1e1ep-5, 0x1.af286bca1af28p-5, 0x1.8618618618618p-5, 0x1.642c8590b2164p-5,
    0x1.47ae147ae147bp-5, 0x1.2f684bda12f68p-5, 0x1.1a7b9611a7b96p-5, 0x1.0842108421084p-5,
    0x1.f07c1f07c1f08p-6, 0x1.d41d41d41d41dp-6, 0x1.bacf914c1bad0p-6, 0x1.a41a41a41a41ap-6,
    0x1.8f9c18f9c18fap-6, 0x1.7d05f417d05f4p-6, 0x1.6c16c16c16c17p-6, 0x1.5c9882b931057p-6,
    0x1.4e5e0a72f0539p-6, 0x1.4141414141414p-6, 0x1.3521cfb2b78c1p-6, 0x1.29e4129e4129ep-6,
    0x1.1f7047dc11f70p-6, 0x1.15b1e5f75270dp-6, 0x1.0c9714fbcda3bp-6, 0x1.0410410410410p-6,
    0x1.f81f81f81f820p-7, 0x1.e9131abf0b767p-7, 0x1.dae6076b981dbp-7, 0x1.cd85689039b0bp-7,
    0x1.c0e070381c0e0p-7, 0x1.b4e81b4e81b4fp-7, 0x1.a98ef606a63bep-7, 0x1.9ec8e951033d9p-7,
    0x1.948b0fcd6e9e0p-7, 0x1.8acb90f6bf3aap-7, 0x1.8181818181818p-7, 0x1.78a4c8178a4c8p-7,
    0x1.702e05c0b8170p-7, 0x1.6816816816817p-7, 0x1.6058160581606p-7, 0x1.58ed2308158edp-7,
    0x1.51d07eae2f815p-7, 0x1.4afd6a052bf5bp-7, 0x1.446f86562d9fbp-7, 0x1.3e22cbce4a902p-7,
    0x1.3813813813814p-7, 0x1.323e34a2b10bfp-7, 0x1.2c9fb4d812ca0p-7, 0x1.27350b8812735p-7,
    0x1.21fb78121fb78p-7, 0x1.1cf06ada2811dp-7, 0x1.1811811811812p-7, 0x1.135c81135c811p-7,
    0x1.0ecf56be69c90p-7, 0x1.0a6810a6810a7p-7, 0x1.0624dd2f1a9fcp-7, 0x1.0204081020408p-7,
    0x1.fc07f01fc07f0p-8, 0x1.f44659e4a4271p-8, 0x1.ecc07b301ecc0p-8, 0x1.e573ac901e574p-8,
    0x1.de5d6e3f8868ap-8, 0x1.d77b654b82c34p-8, 0x1.d0cb58f6ec074p-8, 0x1.ca4b3055ee191p-8,
};

/* Rules of 4, 8, ... 28 nodes on [0, 1]. */
static const double GAUSS_NODES[] = {
    0x1.1c6490c2719ecp-4, 0x1.51ee013116102p-2, 0x1.5708ff6774f7fp-1, 0x1.dc736de7b1cc3p-1,
    0x1.454e34f533998p-6, 0x1.a06d536d82f88p-4, 0x1.e5dad4f9af698p-3, 0x1.a214dac30e32fp-2,
    0x1.2ef5929e78e69p-1, 0x1.86894ac19425ap-1, 0x1.cbf255924fa0fp-1, 0x1.f5d58e5856633p-1,
    0x1.2e1c4e37a2fdep-7, 0x1.88bc58023ba64p-5, 0x1.d73d4449dc328p-4, 0x1.a6961f47f100fp-3,
    0x1.43ab96faba731p-2, 0x1.bfe1681c273c7p-2, 0x1.200f4bf1ec61dp-1, 0x1.5e2a3482a2c67p-1,
    0x1.965a782e03bfcp-1, 0x1.c5185776c479bp-1, 0x1.e7743a7fdc45ap-1, 0x1.fb478ec721741p-1,
    0x1.5b4f66ca1e083p-8, 0x1.c60a99e906503p-6, 0x1.132ff2bac6df4p-4, 0x1.f4ee8896e3653p-4,
    0x1.874b732542e90p-3, 0x1.157ed32de2c47p-2, 0x1.6fd1a8cdee642p-2, 0x1.cf5a853312ac1p-2,
    0x1.1852bd6676aa0p-1, 0x1.48172b9908cdfp-1, 0x1.754096690e9ddp-1, 0x1.9e2d2336af45cp-1,
    0x1.c1622eed23936p-1, 0x1.dd9a01a8a7241p-1, 0x1.f1cfab30b7cd8p-1, 0x1.fd4961326bc3fp-1,
    0x1.c252f9c718fd2p-9, 0x1.2724584289613p-6, 0x1.677cdf4601373p-5, 0x1.497d0a840a463p-4,
    0x1.03c191972b564p-3, 0x1.74ae580b1de4ap-3, 0x1.f4df47d810013p-3, 0x1.40a998754d69ep-2,
    0x1.8b5fa725b5d10p-2, 0x1.d8d1840ce8f2ap-2, 0x1.13973df98b86bp-1, 0x1.3a502c6d25178p-1,
    0x1.5fab33c5594b1p-1, 0x1.82c82e09fbffbp-1, 0x1.a2d469fd3886ep-1, 0x1.bf0f9b9a352a7p-1,
    0x1.d6d05eaf7eb74p-1, 0x1.e988320b9fec9p-1, 0x1.f6c6dd3debb4fp-1, 0x1.fe3dad0638e70p-1,
    0x1.3b690cb733ec7p-9, 0x1.9e0c1e680f139p-7, 0x1.f9a7a58f55b36p-6, 0x1.d13df3cd9785bp-5,
    0x1.70a2cc7cb2401p-4, 0x1.0a1ce248c4454p-3, 0x1.685a2340bdef4p-3, 0x1.d17d08a7651aap-3,
    0x1.21e5d13f0eda5p-2, 0x1.5eb2b9d3b8b78p-2, 0x1.9e25aaf51ac1dp-2, 0x1.df33ef5824ba3p-2,
    0x1.10660853eda2ep-1, 0x1.30ed2a85729f2p-1, 0x1.50a6a31623a44p-1, 0x1.6f0d17607892dp-1,
    0x1.8ba0bdd626b95p-1, 0x1.a5e9772fd0843p-1, 0x1.bd78c76dceeebp-1, 0x1.d1eba67069b80p-1,
    0x1.e2ec20c32687ap-1, 0x1.f032c2d385526p-1, 0x1.f987cf865fc3bp-1, 0x1.fec496f348cc1p-1,
    0x1.d249f9268e8c0p-10, 0x1.3254355155250p-7, 0x1.76b53db96a48cp-6, 0x1.59912f0821f27p-5,
    0x1.12a6f0ed8947dp-4, 0x1.8e0be59cd9503p-4, 0x1.0ebc05a165ff2p-3, 0x1.5f96db08e1bedp-3,
    0x1.b89b3256d5570p-3, 0x1.0c5a36ad9de94p-2, 0x1.3f5bf616a76b2p-2, 0x1.74b4569d9eea3p-2,
    0x1.abbd93369f329p-2, 0x1.e3cca5b685b7fp-2, 0x1.0e19ad24bd240p-1, 0x1.2a213664b066cp-1,
    0x1.45a5d4b1308afp-1, 0x1.605204f4ac4a7p-1, 0x1.79d2e4a9310b6p-1, 0x1.91d9336a4aaa4p-1,
    0x1.a81a493dc7905p-1, 0x1.bc50fe97a6803p-1, 0x1.ce3e834c64d60p-1, 0x1.ddab21e24ed70p-1,
    0x1.ea66ed0f7de0ep-1, 0x1.f44a561234adcp-1, 0x1.fb36af2abaab7p-1, 0x1.ff16db036cb8cp-1,
};

/* Their weights. */
static const double GAUSS_WEIGHTS[] = {
    0x1.64340f7e7b66bp-3, 0x1.4de5f840c24cap-2, 0x1.4de5f840c24cap-2, 0x1.64340f7e7b66bp-3,
    0x1.9ea1d04ca0374p-5, 0x1.c76fb531d2b96p-4, 0x1.413c50a255615p-3, 0x1.736360b199343p-3,
    0x1.736360b199343p-3, 0x1.413c50a255615p-3, 0x1.c76fb531d2b96p-4, 0x1.9ea1d04ca0374p-5,
    0x1.8275d9dea6d8fp-6, 0x1.b60602bce6181p-5, 0x1.47d7258f22d8fp-4, 0x1.a0163e6b1ab72p-4,
    0x1.de3155c256ab5p-4, 0x1.fe40ce6d4f025p-4, 0x1.fe40ce6d4f025p-4, 0x1.de3155c256ab5p-4,
    0x1.a0163e6b1ab72p-4, 0x1.47d7258f22d8fp-4, 0x1.b60602bce6181p-5, 0x1.8275d9dea6d8fp-6,
    0x1.bcddab4b7c211p-7, 0x1.fdfb1a2c1265dp-6, 0x1.85c4ee79cc258p-5, 0x1.fe7af2bad386ap-5,
    0x1.325f61bca3cbfp-4, 0x1.5a6ebbb5a75fcp-4, 0x1.75f8c77e0c00fp-4, 0x1.83feae80e4dfcp-4,
    0x1.83feae80e4dfcp-4, 0x1.75f8c77e0c00fp-4, 0x1.5a6ebbb5a75fcp-4, 0x1.325f61bca3cbfp-4,
    0x1.fe7af2bad386ap-5, 0x1.85c4ee79cc258p-5, 0x1.fdfb1a2c1265dp-6, 0x1.bcddab4b7c211p-7,
    0x1.209680274e8afp-7, 0x1.4c9b5ea53b67fp-6, 0x1.00b467df7e475p-5, 0x1.5519fe196e24ap-5,
    0x1.a1817a317a821p-5, 0x1.e41ff31573b48p-5, 0x1.0db2c5db26dffp-4, 0x1.230348f34a535p-4,
    0x1.31819b52c5992p-4, 0x1.38d6c490a3370p-4, 0x1.38d6c490a3370p-4, 0x1.31819b52c5992p-4,
    0x1.230348f34a535p-4, 0x1.0db2c5db26dffp-4, 0x1.e41ff31573b48p-5, 0x1.a1817a317a821p-5,
    0x1.5519fe196e24ap-5, 0x1.00b467df7e475p-5, 0x1.4c9b5ea53b67fp-6, 0x1.209680274e8afp-7,
    0x1.9465bd3112202p-8, 0x1.d375514486f1dp-7, 0x1.6ab884f57c979p-6, 0x1.e5c6255d25edap-6,
    0x1.2c6d5c2eff064p-5, 0x1.6108ef504463ap-5, 0x1.8fd8936444b16p-5, 0x1.b8177ba4a68dcp-5,
    0x1.d91c78acb1b2dp-5, 0x1.f25cbce1d1ff6p-5, 0x1.01b7117cf8bd8p-4, 0x1.060475e763736p-4,
    0x1.060475e763736p-4, 0x1.01b7117cf8bd8p-4, 0x1.f25cbce1d1ff6p-5, 0x1.d91c78acb1b2dp-5,
    0x1.b8177ba4a68dcp-5, 0x1.8fd8936444b16p-5, 0x1.6108ef504463ap-5, 0x1.2c6d5c2eff064p-5,
    0x1.e5c6255d25edap-6, 0x1.6ab884f57c979p-6, 0x1.d375514486f1dp-7, 0x1.9465bd3112202p-8,
    0x1.2afc07ab1c5c9p-8, 0x1.5a3a811ece501p-7, 0x1.0d874b8a226e9p-6, 0x1.6aaf12dc69637p-6,
    0x1.c3707aee4a4e2p-6, 0x1.0b5b9f1c0a7a2p-5, 0x1.31c03a8e85de3p-5, 0x1.546ebc0db6001p-5,
    0x1.72fb5b81c1868p-5, 0x1.8d0729614b3e3p-5, 0x1.a2413503ecaa0p-5, 0x1.b26787e30dbfbp-5,
    0x1.bd47f277562fdp-5, 0x1.c2c0a81eda19dp-5, 0x1.c2c0a81eda19dp-5, 0x1.bd47f277562fdp-5,
    0x1.b26787e30dbfbp-5, 0x1.a2413503ecaa0p-5, 0x1.8d0729614b3e3p-5, 0x1.72fb5b81c1868p-5,
    0x1.546ebc0db6001p-5, 0x1.31c03a8e85de3p-5, 0x1.0b5b9f1c0a7a2p-5, 0x1.c3707aee4a4e2p-6,
    0x1.6aaf12dc69637p-6, 0x1.0d874b8a226e9p-6, 0x1.5a3a811ece501p-7, 0x1.2afc07ab1c5c9p-8,
};

/* Nodes times weights. */
static const double GAUSS_MOMENTS[] = {
    0x1.8bb5aef23490ep-7, 0x1.b8c22927f7bf2p-4, 0x1.bf6adbed88b9cp-3, 0x1.4b78b48f581dap-3,
    0x1.07710c4260beep-10, 0x1.726c02b693fa0p-7, 0x1.30d4eeafbc45dp-5, 0x1.2f43428191d53p-4,
    0x1.b7837ee1a0933p-4, 0x1.ea0e29eccc9fcp-4, 0x1.992234db003a2p-4, 0x1.966647ea8d315p-5,
    0x1.c811c1fc62efap-13, 0x1.4ffdbb98930d5p-9, 0x1.2dbda5e90444ep-7, 0x1.576c5562601e2p-6,
    0x1.2e4c6216de6f4p-5, 0x1.be5a37745e177p-5, 0x1.1f13b2b31ff6ap-4, 0x1.470b24b6e773bp-4,
    0x1.4a3b291282af9p-4, 0x1.221f70d202505p-4, 0x1.a10627035ce74p-5, 0x1.7ee5b65aae131p-6,
    0x1.2dc5391b5d72dp-14, 0x1.c440376a3b8e1p-11, 0x1.a2fb8ce527f77p-9, 0x1.f371e46060a0ep-8,
    0x1.d449fa063134dp-7, 0x1.778571634e905p-6, 0x1.0ca8f658543f9p-5, 0x1.5f21678297f9cp-5,
    0x1.a8dbf57f31c5bp-5, 0x1.df4898a3c3c25p-5, 0x1.f91abeb9a7776p-5, 0x1.efac44f7bb4abp-5,
    0x1.c00cb62ec7728p-5, 0x1.6b9535ab79a61p-5, 0x1.efd91870c0896p-6, 0x1.ba8220d945662p-7,
    0x1.fba6170cf876bp-16, 0x1.7f76429591c5cp-12, 0x1.687a34f0135f4p-10, 0x1.b7050342b3fc5p-9,
    0x1.a7a1aeae0e817p-8, 0x1.606410b93316ep-7, 0x1.07d6326d4b33ap-6, 0x1.6c84e5aa91556p-6,
    0x1.d7d52139e7a32p-6, 0x1.20e6018fd58cdp-5, 0x1.50c7879170e14p-5, 0x1.7718a6089760cp-5,
    0x1.8fc41f114bfc0p-5, 0x1.977a727fa8260p-5, 0x1.8c06eee726eedp-5, 0x1.6c8d445bb8b1ep-5,
    0x1.39a9ade542e4dp-5, 0x1.eae12c6ffb58ap-6, 0x1.469d859ae520ep-6, 0x1.1f98ad1bc80ebp-7,
    0x1.f23f219c260c4p-17, 0x1.7a06ed3932140p-13, 0x1.6639c39d818e9p-11, 0x1.b9693c5b26dfcp-10,
    0x1.b09c41b15ff3cp-9, 0x1.6efb1db1d0498p-8, 0x1.196aac3c4666ep-7, 0x1.901cccf6f9756p-7,
    0x1.0be0eeb3d787dp-6, 0x1.555b5c3ca052fp-6, 0x1.a0ebf9d7f212dp-6, 0x1.ea778077d1607p-6,
    0x1.16cd2b92de368p-5, 0x1.32f8260df8719p-5, 0x1.47af0ec381d5ep-5, 0x1.532c0152c5eefp-5,
    0x1.54104866e8307p-5, 0x1.497de8553317bp-5, 0x1.33298b9a0a5a7p-5, 0x1.11639813e9071p-5,
    0x1.ca2f9197737fap-6, 0x1.5f86b6d8908b1p-6, 0x1.cd8d358fa2298p-7, 0x1.936c9da0440d1p-8,
    0x1.104a9567ea62cp-17, 0x1.9e4bd1a54d1d1p-14, 0x1.8a827a00aaa40p-12, 0x1.e993a03662e5dp-11,
    0x1.e454c75f1682dp-10, 0x1.9fb4de1a329bbp-9, 0x1.43594da6d6b5dp-8, 0x1.d38c6fff871b7p-8,
    0x1.3f4076352cd45p-7, 0x1.a02f68a32c722p-7, 0x1.04e2c026b4307p-6, 0x1.3c383a9ddd371p-6,
    0x1.74005fcd3095dp-6, 0x1.a9ece93fdd6cfp-6, 0x1.db9466fdd6c6bp-6, 0x1.0347c290bde4ep-5,
    0x1.144b6a941f243p-5, 0x1.1fcfd4f09291dp-5, 0x1.24fb4f388021ap-5, 0x1.232b3df476517p-5,
    0x1.19fd2e0dc51cbp-5, 0x1.095510d9ab077p-5, 0x1.e2c0a274cea0cp-6, 0x1.a52b2e7858e5fp-6,
    0x1.5b6275dab64c4p-6, 0x1.075d41a21fc40p-6, 0x1.56fde97b83b5dp-7, 0x1.2a73e26068676p-8,
};

/* Legendre coefficients 22 and 23, from the 24 nodes. */
static const double NULL_RULES[] = {
    0x1.a2d35780b05c7p-8, -0x1.637a7851e98c9p-6, 0x1.4a032e9e2a205p-5, -0x1.e2d81e147984ep-5,
    0x1.331fbb0451e72p-4, -0x1.610ecdb308a13p-4, 0x1.749abbca94c71p-4, -0x1.6a119ecb09234p-4,
    0x1.40f67d73d7ebcp-4, -0x1.f800bc5e7ddcdp-5, 0x1.41962341d8f09p-5, -0x1.b9fad6f61a7e7p-7,
    -0x1.b9fad6f61a7e7p-7, 0x1.41962341d8f09p-5, -0x1.f800bc5e7ddcdp-5, 0x1.40f67d73d7ebcp-4,
    -0x1.6a119ecb09234p-4, 0x1.749abbca94c71p-4, -0x1.610ecdb308a13p-4, 0x1.331fbb0451e72p-4,
    -0x1.e2d81e147984ep-5, 0x1.4a032e9e2a205p-5, -0x1.637a7851e98c9p-6, 0x1.a2d35780b05c7p-8,
    -0x1.9be590c63d6cbp-9, 0x1.64ef6fbbfa86dp-7, -0x1.583d3cc2825c3p-6, 0x1.0a9018084de2bp-5,
    -0x1.6e9250cea88aap-5, 0x1.d2e02a1dc8faap-5, -0x1.19587d425a8a1p-4, 0x1.44dac06a123ebp-4,
    -0x1.6a13dfe85ae98p-4, 0x1.87704554affc3p-4, -0x1.9bb66f3e15aabp-4, 0x1.a60ff466c4a34p-4,
    -0x1.a60ff466c4a34p-4, 0x1.9bb66f3e15aabp-4, -0x1.87704554affc3p-4, 0x1.6a13dfe85ae98p-4,
    -0x1.44dac06a123ebp-4, 0x1.19587d425a8a1p-4, -0x1.d2e02a1dc8faap-5, 0x1.6e9250cea88aap-5,
    -0x1.0a9018084de2bp-5, 0x1.583d3cc2825c3p-6, -0x1.64ef6fbbfa86dp-7, 0x1.9be590c63d6cbp-9,
};
