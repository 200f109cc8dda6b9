"""Yes and no. A spreadsheet saves its booleans in its own language."""

TRUE = "true|wahr|vrai|verdadero|verdadeiro|vero|waar|sant|sand|sann|tosi|prawda|pravda|igaz|истина"
FALSE = "false|falsch|faux|falso|onwaar|falskt|falsk|usann|epätosi|fałsz|nepravda|hamis|ложь"
YES = rf"{TRUE}|t|yes|y|ja|oui|sí|sì|si|sim|tak|да|是|1([.,]0+)?"
NO = rf"{FALSE}|f|no|n|nein|nee|nej|non|não|nie|нет|否|0([.,]0+)?"
