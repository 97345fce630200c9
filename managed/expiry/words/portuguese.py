"""Portuguese. Each word is also known without its accents.

Seasons are left out, since Brazil's and Portugal's are half a year apart.
"""

from managed.expiry.kinds import Kind, Words

_THIS = "(|n|d)(este|esse)"

WORDS: Words = {
    Kind.MONTH: {
        1: "janeiro, ?jan(|.)",
        2: "fevereiro, ?fev(|.)",
        3: "março, ?marco, ?mar(|.)",
        4: "abril, ?abr(|.)",
        5: "maio, ?mai(|.)",
        6: "junho, ?jun(|.)",
        7: "julho, ?jul(|.)",
        8: "agosto, ?ago(|.)",
        9: "setembro, ?set(|.)",
        10: "outubro, ?out(|.)",
        11: "novembro, ?nov(|.)",
        12: "dezembro, ?dez(|.)",
    },
    Kind.WEEKDAY: {
        0: "(segunda|2ª)( |-)feira, ?segunda, ?seg(|.)",
        1: "(terça|3ª)( |-)feira, terça",
        2: "(quarta|4ª)( |-)feira, ?quarta, ?qua(|.)",
        3: "(quinta|5ª)( |-)feira, ?quinta, ?qui(|.)",
        4: "(sexta|6ª)( |-)feira, ?sexta, ?sex(|.)",
        5: "sábado, sáb(|.)",
        6: "domingo, ?dom(|.)",
    },
    Kind.NEAR_DAY: {
        -2: "anteontem, antes de ontem",
        -1: "ontem, noite passada",
        0: "hoje, hj, (|n)(esta|essa) (manhã|tarde|noite|madrugada)",
        1: "amanhã",
        2: "depois de amanhã",
    },
    Kind.NEAR_YEAR: {
        -1: "ano passado",
        0: f"{_THIS} ano, corrente ano",
        1: "próximo ano, ano que vem",
    },
    Kind.CLOCK: "manhã, (à|de) tarde, noite, madrugada, meio( |-)dia, meia( |-)noite",
    Kind.SEASON: {
        3: "?(primeiro|1º) trimestre",
        6: "?(segundo|2º) trimestre",
        9: "?(terceiro|3º) trimestre",
        12: "?(quarto|4º) trimestre",
    },
    Kind.HOLIDAY: {
        "new year": "ano( |-)novo",
        "carnival": "carnaval",
        "good friday": "sexta( |-)feira santa",
        "easter": "(|domingo de )páscoa",
        "christmas eve": "véspera de natal",
        "christmas": "(o|no|do|ao|neste|este|feliz|dia de|ceia de|festa de) natal",
        "new year's eve": "réveillon, passagem de ano",
    },
    Kind.SHIFT: {
        "this": "(|n|d)(este|esta|esse|essa)",
        "coming": "próxim(o|a)",
        "past": "últim(o|a)",
    },
    Kind.SHIFT_AFTER: {"next": "que vem", "last": "passad(o|a)"},
    Kind.UNIT: {
        "hour": "hora(|s)",
        "minute": "minuto(|s)",
        "day": "dias",
        "week": "semana(|s)",
        "weekend": "(fim|final) de semana, fim-de-semana, fds",
        "month": "mês, meses",
        "quarter": "trimestre",
        "year": "ano(|s)",
    },
    Kind.DAY_WORD: "dia",
    Kind.SPELLED: {
        **dict(enumerate(["um(|a)", "dois, duas", "três, alguns, algumas", "quatro", "cinco"], 1)),
        **dict(enumerate(["seis", "sete", "oito", "nove"], 6)),
        **dict(enumerate(["onze", "doze", "treze", "(c|qu)atorze", "quinze"], 11)),
        **dict(enumerate(["dez(e|a)sseis", "dez(e|a)ssete", "dezoito", "dez(e|a)nove"], 16)),
        20: "vinte",
        **{
            day: f"vinte e {unit}"
            for day, unit in enumerate(
                ["um", "dois", "três", "quatro", "cinco", "seis", "sete", "oito", "nove"], 21
            )
        },
        30: "trinta",
        31: "trinta e um",
    },
    Kind.ORDINAL: {1: "primeiro"},
    Kind.PART: "início, começo, meados, fim, final, fins",
    Kind.AGO: "atrás",
    Kind.BACK: "há, faz",
    Kind.AHEAD: "daqui (a|à), daqui, dentro de",
    Kind.IN: "em, durante",
    Kind.ON: "no, na, data:",
    Kind.AT: "às",
    Kind.FROM: "desde, a partir (de|do|da), entre, após",
    Kind.UNTIL: "até, a, ao, antes (de|do), prazo(|:)",
    Kind.FOR: "para, pra",
    Kind.OF: "de, do, da",
    Kind.THE: "o",
    Kind.AND: "e, ou",
    Kind.EVERY: "tod(o|a), todos os, todas as, cada, aos, diariamente, "
    "(anualmente|todos os anos|todo ano)(| em| no| a)",
    Kind.MEASURE: "reais, euros, pessoas, pontos, votos, vezes, mil, gols, golos, por cento",
    Kind.LABEL: "r$, rua, avenida, av(|.), praça, ponte, largo, travessa, nº, lei, decreto, "
    "versão, nota, placar, sala",
    Kind.WORD: "rio de janeiro, hoje em dia, santo domingo",
}

COMMON = "que não com uma os as é foi vai será está tem mais por se você nos nas dos das"

PAST = (
    r"foi|foram|fui|fomos|era|estava|teve|tive|tivemos|houve|fez|esteve|veio|disse|desde"
    r"|(?!estou|adiou|museu|europeu|judeu)\w{3,}(?:ou|eu|iu|aram|eram|iram)"
)
FUTURE = r"vai|vão|vou|vamos|venha|venham|participe|\w+[aei]r(?:á|ão|emos)|terá|será|irá"
